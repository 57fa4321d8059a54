// Child processes, and what the kernel says that they cost.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { fileURLToPath } from "node:url";

const running = new Set();

process.on("exit", () => {
  for (const child of running) child.kill("SIGKILL");
});

/** The child sees none of our variables, so it can find no real key or proxy. `failed` rejects if it ends. */
export function start(command, args, { env, channel = "ipc", stdout = "ignore" } = {}) {
  const child = spawn(command, args, {
    env: { PATH: process.env.PATH, ...env },
    stdio: ["ignore", stdout, "pipe", channel],
  });
  let log = "";
  child.stderr.on("data", (text) => {
    log = (log + text).slice(-2000);
  });
  child.failed = once(child, "close").then(([code]) => {
    running.delete(child);
    throw new Error(`${command} ended with ${code}:\n${log}`);
  });
  child.failed.catch(() => {});
  running.add(child);
  return child;
}

export async function stop(child) {
  child.kill("SIGKILL");
  await child.failed.catch(() => {});
}

export const stopAll = () => Promise.all([...running].map(stop));

/** Runs a module in a process of its own. `call` calls one of its exports there. */
export function startModule(url, nodeFlags = []) {
  const host = fileURLToPath(new URL("./remote.mjs", import.meta.url));
  const child = start(process.execPath, [...nodeFlags, host, String(url)]);
  const call = async (name, ...args) => {
    child.send({ name, args });
    const [{ value }] = await Promise.race([once(child, "message"), child.failed]);
    return value;
  };
  return { pid: child.pid, call, stop: () => stop(child) };
}

export function withChildren(pid) {
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8");
  return [pid, ...children.split(" ").filter(Boolean)];
}

/** Time on a core, user and kernel, of every thread. */
export function cpuMs(pids) {
  let nanoseconds = 0;
  for (const pid of pids) {
    for (const thread of threadsOf(pid)) {
      try {
        nanoseconds += Number.parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, "utf8"), 10);
      } catch {
        // The thread has just ended.
      }
    }
  }
  return nanoseconds / 1e6;
}

function threadsOf(pid) {
  try {
    return readdirSync(`/proc/${pid}/task`);
  } catch {
    // The process has just ended.
    return [];
  }
}

/** The most that was resident since `resetPeak`. */
export function peakMb(pids) {
  const kilobytes = (pid) => Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]);
  return pids.reduce((sum, pid) => sum + kilobytes(pid), 0) / 1024;
}

export function resetPeak(pids) {
  for (const pid of pids) writeFileSync(`/proc/${pid}/clear_refs`, "5");
}

/** For a program that cannot report the port that it was given. */
export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}
