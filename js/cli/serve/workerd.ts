// Starting and stopping workerd.

import { type ChildProcess, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { type IncomingMessage, type RequestOptions, request } from "node:http";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { CONTROL_KEY, type Setup, writeConfig } from "./config.ts";
import { checkState } from "./state.ts";

/** After the drain, the time for settling and saving what was ended, and for clients to read their errors. */
const GRACE_MS = 4000;
const isWindows = process.platform === "win32";

export interface Workerd {
  process: ChildProcess;
  /** One for each address. */
  ports: number[];
  exited: Promise<unknown>;
  /** Has the gateway check its storage, and log whatever is wrong. */
  checkStorage(): Promise<void>;
  /** Replaces the first isolate's catalog and environment, or rejects and leaves both as they are. */
  reload(catalog: string, env: Setup["env"]): Promise<void>;
  /** Gives the requests in flight `drainMs` to finish, ends the rest with an error, and waits for the exit. */
  stop(drainMs: number): Promise<void>;
}

function binary(): string {
  for (const base of [join(process.cwd(), "package.json"), import.meta.url]) {
    try {
      return createRequire(base)("workerd").default;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "MODULE_NOT_FOUND") throw error;
    }
  }
  throw new Error("serving needs workerd: run `npm install workerd`");
}

/** Resolves once it is listening. */
export async function startWorkerd(setup: Setup, log: (text: string) => void): Promise<Workerd> {
  mkdirSync(setup.state, { recursive: true, mode: 0o700 });
  for (const warning of checkState(setup.state, JSON.parse(setup.catalog))) log(`fairlead: ${warning}\n`);
  const key = randomUUID();
  const env = { ...setup.env, [CONTROL_KEY]: key };
  const folder = mkdtempSync(join(tmpdir(), "fairlead-"));
  try {
    // Detached, so that Ctrl-C reaches only us and it can be drained.
    const child = spawn(binary(), ["serve", writeConfig(folder, { ...setup, env }), "--control-fd=3"], {
      env,
      stdio: ["ignore", "pipe", "pipe", "pipe"],
      detached: !isWindows,
    });
    for (const output of [child.stdout, child.stderr]) output?.setEncoding("utf8").on("data", log);
    await once(child, "spawn");
    const exited = once(child, "close");
    if (!isWindows) endWithUs(child);
    const ports = await listeningPorts(child.stdio[3] as Readable, setup.addresses.length + 1);
    if (!ports) {
      await exited;
      throw new Error("workerd did not start");
    }
    const port = ports.pop();
    const ask = (path: string, body?: string) =>
      askControl({ port, path, headers: { "x-control-key": key } }, body);
    // A gateway that has gone needs neither checking nor draining, and it logs its own faults.
    const control = (path: string) => ask(path).catch(() => {});
    return {
      process: child,
      ports,
      exited,
      checkStorage: () => control("/readyz"),
      async reload(catalog, variables) {
        await ask("/reload", JSON.stringify({ catalog, variables }));
        // Not awaited, so that slow storage cannot hold up a stop.
        control("/readyz");
      },
      async stop(drainMs) {
        const timer = setTimeout(() => child.kill("SIGKILL"), drainMs + GRACE_MS);
        // Once workerd has SIGTERM it leaves new connections hanging, so the gateway refuses them until then.
        await control(`/drain?ms=${drainMs}`);
        child.kill("SIGTERM");
        await exited;
        clearTimeout(timer);
      },
    };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** If we are killed outright, the end of this pipe tells a shell to kill workerd too. */
function endWithUs(child: ChildProcess): void {
  const watcher = spawn("/bin/sh", ["-c", 'read line || kill -9 "$0"', String(child.pid)], {
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
  });
  // An image without a shell is a container, whose processes end together.
  watcher.on("error", () => {});
  child.on("exit", () => watcher.kill());
}

async function listeningPorts(control: Readable, count: number): Promise<number[] | undefined> {
  const ports: number[] = [];
  for await (const line of createInterface(control)) {
    const { event, socket, port } = JSON.parse(line);
    if (event === "listen") ports[socket] = port;
    if (Object.keys(ports).length === count) break;
  }
  control.resume();
  return Object.keys(ports).length === count ? ports : undefined;
}

/** Rejects unless the gateway answers 200. `fetch` would give up on a drain of five minutes. */
async function askControl(options: RequestOptions, body?: string): Promise<void> {
  const reply = await new Promise<IncomingMessage>((resolve, reject) => {
    request({ host: "127.0.0.1", agent: false, method: body ? "POST" : "GET", ...options }, resolve)
      .on("error", reject)
      .end(body);
  });
  const answer = await text(reply);
  if (reply.statusCode !== 200) throw new Error(answer);
}
