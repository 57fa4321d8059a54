// Starting and stopping workerd.

import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { type Setup, writeConfig } from "./config.ts";

/** How long requests in flight are given to finish. */
const DRAIN_MS = 10_000;
const isWindows = process.platform === "win32";

export interface Workerd {
  process: ChildProcess;
  /** One for each address. */
  ports: number[];
  exited: Promise<unknown>;
  stop(): Promise<void>;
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
  const folder = mkdtempSync(join(tmpdir(), "fairlead-"));
  try {
    // Detached, so that Ctrl-C reaches only us and it can be drained.
    const child = spawn(binary(), ["serve", writeConfig(folder, setup), "--control-fd=3"], {
      env: setup.env,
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
    const lingering = `http://127.0.0.1:${ports.pop()}`;
    return { process: child, ports, exited, stop: () => drain(child, exited, lingering) };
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

async function drain(child: ChildProcess, exited: Promise<unknown>, lingering: string): Promise<void> {
  const timer = setTimeout(() => child.kill("SIGKILL"), DRAIN_MS);
  const held = await fetch(lingering).catch(() => undefined);
  child.kill("SIGTERM");
  await Promise.allSettled([held?.arrayBuffer(), exited]);
  clearTimeout(timer);
}
