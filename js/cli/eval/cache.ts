// The cache of answers on disk: one file for each, so that runs side by side need no lock.

import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { AnswerCache } from "../../eval/types.ts";

export const CACHE_FOLDER = ".fairlead/cache";
const DAY_MS = 24 * 60 * 60 * 1000;
/** Well after the engine has stopped using an entry. */
const KEPT_MS = 30 * DAY_MS;
const ENTRY = /^[0-9a-f]{64}/;

/** The folder is made with the first answer. */
export function diskCache(folder: string): AnswerCache {
  let isReady = false;
  return {
    async get(key) {
      const path = join(folder, key);
      return statSync(path, { throwIfNoEntry: false }) && readFileSync(path, "utf8");
    },
    async set(key, value) {
      if (!isReady) prepare(folder);
      isReady = true;
      const draft = join(folder, `${key}.${process.pid}`);
      writeFileSync(draft, value, { mode: 0o600 });
      renameSync(draft, join(folder, key));
    },
  };
}

/** Keeps the folder out of Git, and removes old entries once a day. */
function prepare(folder: string): void {
  mkdirSync(folder, { recursive: true });
  const ageOf = (name: string) =>
    Date.now() - (statSync(join(folder, name), { throwIfNoEntry: false })?.mtimeMs ?? 0);
  if (ageOf(".gitignore") < DAY_MS) return;
  writeFileSync(join(folder, ".gitignore"), "*\n");
  for (const name of readdirSync(folder)) {
    if (ENTRY.test(name) && ageOf(name) > KEPT_MS) rmSync(join(folder, name), { force: true });
  }
}
