// Checks a state folder before workerd opens it. SQLite takes an empty file for a new database, so a
// ledger that was cut short would otherwise start again from $0.

import { createHash, createHmac } from "node:crypto";
import { closeSync, existsSync, openSync, readdirSync, readFileSync, readSync } from "node:fs";
import { join } from "node:path";
import type { Catalog } from "../../types/requests.ts";

/** workerd keeps the objects in a folder of this name, and derives their ids from it. It must never change. */
export const NAMESPACE_KEY = "fairlead";

const PAGE_BYTES = 4096;
const MOST_SHARDS = 256;
/** A small database lists its tables on its first page, and every object's has this one. */
const SIGN_OF_USE = "CREATE TABLE versions";

/** The file in which workerd keeps the object of this name. */
export function objectFile(state: string, name: string): string {
  const key = createHash("sha256").update(NAMESPACE_KEY).digest();
  const halfMac = (data: string | Buffer) => createHmac("sha256", key).update(data).digest().subarray(0, 16);
  const first = halfMac(name);
  return join(state, NAMESPACE_KEY, `${first.toString("hex")}${halfMac(first).toString("hex")}.sqlite`);
}

/** Throws if a ledger or the key store has lost its contents. Returns a warning for each shard that has. */
export function checkState(state: string, catalog: Catalog): string[] {
  const essential = [
    ...Object.keys(catalog.budgets ?? {}).map((name) => [
      `budget:${name}`,
      `the spend of budget \`${name}\``,
    ]),
    ["keys", "the issued keys"],
  ] as [object: string, contents: string][];
  for (const [object, contents] of essential) {
    const path = objectFile(state, object);
    if (existsSync(path) && !holdsData(path)) throw lost(path, contents);
  }
  const folder = join(state, NAMESPACE_KEY);
  const names = existsSync(folder)
    ? readdirSync(folder).filter((name) => /^[\da-f]{64}\.sqlite$/.test(name))
    : [];
  const warnings = [];
  for (const path of names.map((name) => join(folder, name)).filter((path) => !firstPage(path))) {
    const isShardOf = (kind: string) =>
      Array.from({ length: MOST_SHARDS }, (_, shard) => objectFile(state, `${kind}:${shard}`)).includes(path);
    if (isShardOf("records")) {
      warnings.push(`${path} held runs and audit events, and is now empty or cut short`);
    } else if (!isShardOf("cache") && path !== objectFile(state, "probe")) {
      // A file's name does not tell its object, and the catalog names only some of the budgets.
      throw lost(path, "the spend of a budget or the counts of a key");
    }
  }
  return warnings;
}

function lost(path: string, contents: string): Error {
  return new Error(
    `${path} held ${contents}, and is now empty or cut short. Restore it from a backup; ` +
      "or, to begin afresh, delete it and any file of that name that ends in -wal",
  );
}

/** What was written lately, which may be everything, is in the write-ahead log beside the file. */
function holdsData(path: string): boolean {
  const page = firstPage(path);
  if (!page) return false;
  const log = `${path}-wal`;
  return page.includes(SIGN_OF_USE) || (existsSync(log) && readFileSync(log).includes(SIGN_OF_USE));
}

/** Undefined if the file is shorter than a page. */
function firstPage(path: string): Buffer | undefined {
  const file = openSync(path, "r");
  try {
    const page = Buffer.alloc(PAGE_BYTES);
    return readSync(file, page) === PAGE_BYTES ? page : undefined;
  } finally {
    closeSync(file);
  }
}
