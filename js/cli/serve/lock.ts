import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, realpathSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";

/**
 * Two gateways on one folder would each spend a whole budget. The lock is a listening socket, so it ends
 * with this process, however that ends.
 */
export async function lockState(folder: string): Promise<void> {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const name = `fairlead-${createHash("sha256").update(realpathSync(folder)).digest("hex").slice(0, 16)}`;
  const path = process.platform === "win32" ? `\\\\.\\pipe\\${name}` : join(tmpdir(), `${name}.lock`);
  const probe = connect(path);
  const isHeld = await once(probe, "connect").then(Boolean, () => false);
  probe.destroy();
  if (isHeld)
    throw new Error(`another gateway is using ${folder}; stop it, or give this one its own --state`);
  if (process.platform !== "win32") rmSync(path, { force: true });
  const lock = createServer((socket) => socket.destroy());
  await once(lock.listen(path).unref(), "listening");
  process.on("exit", () => lock.close());
}
