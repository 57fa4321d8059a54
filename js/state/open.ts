// Budgets and records in a folder. src/gateway/state does the work, in the tools build.

import { mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type * as tools from "#tools";
import type { Instance } from "../engine/instance.ts";
import { messageOf } from "../errors.ts";
import type { ErrorClass, ModelKind, RunRecord } from "../generated/types.ts";
import { Database } from "../host/database.ts";
import { loadTools } from "../tools.ts";
import type { EngineState } from "../types/options.ts";
import { loadSqlite, SqliteFile } from "./sqlite.ts";

type Exports = ReturnType<typeof tools.glue>;
type FolderState = InstanceType<Exports["FolderState"]>;

/** A run that is not heard of for five minutes counts as lost. */
const KEEP_ALIVE_MS = 60_000;
const FILTERS = ["agentId", "model", "vendor", "prompt", "status", "errorClass", "budget", "kind"];

export interface RunQuery {
  agentId?: string;
  model?: string;
  vendor?: string;
  prompt?: string;
  status?: RunRecord["status"];
  errorClass?: ErrorClass;
  budget?: string;
  kind?: ModelKind;
  /** Lists this run's children. Without it, child runs are left out. */
  parentId?: string;
  /** The id of the last run of the page before. */
  before?: string;
  /** Default: 50. */
  limit?: number;
}

export interface State extends EngineState {
  /** The newest runs that match, without their steps or anything that was said. */
  runs(query?: RunQuery): Promise<RunRecord[]>;
  /** A run's whole record. */
  run(id: string): Promise<RunRecord | undefined>;
  /** Closes the files. Wait for `engine.flush()` first. */
  close(): void;
}

/**
 * Opens or makes a folder that keeps budgets and records, for the `state` option of `createEngine`. Any number
 * of processes on one machine may share it. It needs Node 22.16 or later.
 */
export async function openState(folder: string | URL): Promise<State> {
  const sqlite = loadSqlite();
  const path = resolve(folder instanceof URL ? fileURLToPath(folder) : folder);
  const supervisor = await loadTools();
  const files = new Map<string, SqliteFile>();
  let loaded: { instance: Instance<Exports>; state: FolderState } | undefined;
  let isClosed = false;

  function file(object: string): SqliteFile {
    const opened = files.get(object) ?? new SqliteFile(sqlite, join(path, fileNameOf(object)));
    files.set(object, opened);
    return opened;
  }

  function explained<T>(work: () => T): T {
    try {
      if (isClosed) throw new Error("it has been closed");
      return work();
    } catch (cause) {
      throw new Error(`the state in ${path}: ${messageOf(cause)}`, { cause });
    }
  }

  function use<T>(work: (state: FolderState) => T): T {
    return explained(() => {
      const instance = supervisor();
      if (loaded?.instance !== instance) {
        const open = (object: string) => new Database(file(object), instance);
        loaded = { instance, state: instance.call(({ FolderState }) => new FolderState(open)) };
      }
      const { state } = loaded;
      return instance.call(() => work(state));
    });
  }

  // Records hold what users said. Reading one now shows a folder that cannot be used before any run does.
  explained(() => mkdirSync(path, { recursive: true, mode: 0o700 }));
  use((state) => state.run(""));

  const keepAlive = setInterval(() => {
    try {
      use((state) => state.keepAlive());
    } catch {
      // The next tick tries again, and the engine logs any save that fails.
    }
  }, KEEP_ALIVE_MS).unref();

  const json = JSON.stringify;
  return {
    ledger: {
      reserve: (hold) => JSON.parse(use((state) => state.reserve(json(hold)))),
      renew: (hold) => use((state) => state.renew(json(hold))),
      settle: (hold, charge) => use((state) => state.settle(json(hold), json(charge))),
      status: ({ name, ceilingUsd, period }) =>
        JSON.parse(use((state) => state.status(name, json(ceilingUsd), json(period)))),
      reset: ({ name, period }) => use((state) => state.reset(name, json(period))),
    },
    storeFor(catalog) {
      const save = (record: RunRecord) =>
        use((state) => state.save(json(record), catalog?.records?.retentionDays));
      return { insert: save, update: save };
    },
    async runs({ before, parentId, limit = 50, ...filters } = {}) {
      const unknown = Object.keys(filters).find((name) => !FILTERS.includes(name));
      if (unknown) throw new TypeError(`runs has no filter \`${unknown}\`; it has ${FILTERS.join(", ")}`);
      const { agentId: client, ...others } = filters;
      const found = use((state) =>
        state.runs(json({ client, ...others }), json({ before, parentId, limit })),
      );
      return found.map((record) => JSON.parse(record));
    },
    async run(id) {
      const record = use((state) => state.run(id));
      return record === undefined ? undefined : JSON.parse(record);
    },
    close() {
      isClosed = true;
      clearInterval(keepAlive);
      for (const opened of files.values()) opened.close();
      files.clear();
    },
  };
}

/** A budget's name may hold any character, and some file systems ignore letter case. */
function fileNameOf(object: string): string {
  const escaped = (letter: string) => Buffer.from(letter).toString("hex").replace(/../g, "%$&");
  return `${object.replace(":", "-").replace(/[^a-z0-9_-]/gu, escaped)}.sqlite`;
}
