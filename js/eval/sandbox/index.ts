// Node's sandbox: QuickJS in wasm, on a thread of its own so that a script cannot hold up the run.

import type { Worker } from "node:worker_threads";
import type { SandboxJob } from "../../generated/types.ts";
import type { Sandbox } from "../types.ts";

/** What the thread answers for a job. After `isBroken` it takes no other. */
export type Outcome = { text: string } | { error: string; isBroken?: boolean };

export interface OwnSandbox {
  run: Sandbox;
  close(): void;
}

/** Undefined outside Node. QuickJS is loaded, and the thread started, with the first job. */
export function nodeSandbox(): OwnSandbox | undefined {
  // Looked up at run time, so that bundlers for browsers see no import.
  const threads = globalThis.process?.getBuiltinModule?.("node:worker_threads");
  if (!threads || globalThis.navigator?.userAgent === "Cloudflare-Workers") return undefined;
  let thread: Worker | undefined;
  let isClosed = false;
  const discard = () => {
    void thread?.terminate();
    thread = undefined;
  };
  /** Resolves once it is ready, so that starting takes none of a job's time. */
  const start = async () => {
    const { default: source } = await import("#sandbox");
    if (isClosed) throw new Error("the evaluation has ended");
    return new Promise<Worker>((resolve, reject) => {
      const started = new threads.Worker(source, { eval: true, env: {}, execArgv: [] });
      thread = started.on("error", reject).once("message", () => resolve(started));
    });
  };
  const run = async (job: SandboxJob) => {
    const own = thread ?? (await start());
    return new Promise<string>((resolve, reject) => {
      const settle = (outcome: Outcome) => {
        clearTimeout(timer);
        own.off("message", settle).off("exit", died);
        if ("text" in outcome) return resolve(outcome.text);
        if (outcome.isBroken && thread === own) discard();
        reject(new Error(outcome.error));
      };
      const died = () => settle({ error: "the sandbox stopped", isBroken: true });
      // Ending the thread also stops what QuickJS cannot interrupt, such as one huge multiplication.
      const late = () => settle({ error: `it ran for more than ${job.timeoutMs} ms`, isBroken: true });
      const timer = setTimeout(late, job.timeoutMs);
      own.on("message", settle).on("exit", died).postMessage(job);
    });
  };
  const close = () => {
    isClosed = true;
    discard();
  };
  return { run, close };
}
