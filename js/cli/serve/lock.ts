// Two gateways on one state folder would each spend a whole budget. The lock is in the folder itself, so
// that it holds between containers, and the system releases it however this process ends.

import { once } from "node:events";
import { mkdirSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";

const SQLITE_BUSY = 5;

export async function lockState(folder: string): Promise<void> {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  // Node has no file lock of its own but SQLite's, which came with 22.13.
  const sqlite = process.getBuiltinModule?.("node:sqlite");
  const isLocked = sqlite ? lockFile(sqlite, join(folder, "gateway.lock")) : await lockSocket(folder);
  if (!isLocked)
    throw new Error(`another gateway is using ${folder}; stop it, or give this one its own --state`);
}

function lockFile({ DatabaseSync }: typeof import("node:sqlite"), path: string): boolean {
  const database = new DatabaseSync(path);
  try {
    database.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
  } catch (error) {
    if ((error as { errcode?: number }).errcode === SQLITE_BUSY) return false;
    throw error;
  }
  // This also keeps the database from being collected, which would release the lock.
  process.on("exit", () => database.close());
  return true;
}

async function lockSocket(folder: string): Promise<boolean> {
  // A socket's path may have only about 100 bytes, so it is named from within the folder.
  const inFolder = <T>(use: (path: string) => T): T => {
    const before = process.cwd();
    process.chdir(folder);
    try {
      return use(process.platform === "win32" ? join("\\\\.\\pipe", process.cwd()) : "gateway.socket");
    } finally {
      process.chdir(before);
    }
  };
  const probe = inFolder((path) => connect(path));
  const isHeld = await once(probe, "connect").then(Boolean, () => false);
  probe.destroy();
  if (isHeld) return false;
  rmSync(join(folder, "gateway.socket"), { force: true });
  const lock = createServer((socket) => socket.destroy()).unref();
  await once(
    inFolder((path) => lock.listen(path)),
    "listening",
  );
  return true;
}
