// Node's sandbox: QuickJS in wasm, on a thread of its own so that a script cannot hold up the run.

import type { Worker } from "node:worker_threads";
import { messageOf } from "../../errors.ts";
import type { SandboxJob } from "../../generated/types.ts";
import type { Sandbox } from "../types.ts";

const ENDED = "the evaluation has ended";

/** What the thread answers for a job. After `isBroken`, its other answers do not count. */
export type Outcome = { text: string } | { error: string; isBroken?: true };

export interface OwnSandbox {
  run: Sandbox;
  close(): void;
}

interface Waiting {
  job: SandboxJob;
  resolve(text: string): void;
  reject(error: Error): void;
}

/** Undefined outside Node. QuickJS is loaded, and the thread started, with the first job. */
export function nodeSandbox(): OwnSandbox | undefined {
  // Looked up at run time, so that bundlers for browsers see no import.
  const threads = globalThis.process?.getBuiltinModule?.("node:worker_threads");
  if (!threads || globalThis.navigator?.userAgent === "Cloudflare-Workers") return undefined;
  /** The thread is sent every job at once, so that it never waits for the next. It answers them in order. */
  const queue: Waiting[] = [];
  let source = "";
  let thread: Worker | undefined;
  let isReady = false;
  let isClosed = false;
  let timer: ReturnType<typeof setTimeout> | undefined;

  /** A job's time counts from its turn, and not while the thread starts. */
  const timeFirst = () => {
    clearTimeout(timer);
    const limit = queue[0]?.job.timeoutMs;
    if (!isReady || limit === undefined) return;
    // Ending the thread also stops what QuickJS cannot interrupt, such as one huge multiplication.
    timer = setTimeout(() => settle({ error: `it ran for more than ${limit} ms`, isBroken: true }), limit);
  };
  const settle = (outcome: Outcome) => {
    const first = queue.shift();
    if ("text" in outcome) first?.resolve(outcome.text);
    else first?.reject(new Error(outcome.error));
    if ("isBroken" in outcome) {
      discard();
      if (queue.length > 0) start();
    }
    timeFirst();
  };
  const discard = () => {
    void thread?.removeAllListeners("message").removeAllListeners("exit").terminate();
    [thread, isReady] = [undefined, false];
  };
  const start = () => {
    let why = "the sandbox stopped";
    thread = new threads.Worker(source, { eval: true, env: {}, execArgv: [] })
      .on("error", (error) => (why += `: ${messageOf(error)}`))
      .on("exit", () => settle({ error: why, isBroken: true }))
      .on("message", (message: Outcome | "ready") => {
        if (message !== "ready") return settle(message);
        isReady = true;
        timeFirst();
      });
    for (const { job } of queue) thread.postMessage(job);
  };

  const run = async (job: SandboxJob) => {
    source ||= (await import("#sandbox")).default;
    if (isClosed) throw new Error(ENDED);
    return new Promise<string>((resolve, reject) => {
      if (!thread) start();
      thread?.postMessage(job);
      if (queue.push({ job, resolve, reject }) === 1) timeFirst();
    });
  };
  const close = () => {
    isClosed = true;
    discard();
    clearTimeout(timer);
    for (const { reject } of queue.splice(0)) reject(new Error(ENDED));
  };
  return { run, close };
}
