// Node's sandbox: a thread with no environment and little memory, and in it a bare realm for each script.
// Only strings cross, so a script holds nothing that leads to modules, files or the network.

import type { Worker } from "node:worker_threads";
import type { SandboxJob } from "../generated/types.ts";
import type { Sandbox } from "./types.ts";

const MEMORY_MB = 256;
/** Beyond a job's own time, for the thread to start and to answer. */
const GRACE_MS = 5000;

const THREAD = `
const { parentPort } = require("node:worker_threads");
const vm = require("node:vm");
const newRealm = () => vm.createContext(Object.create(null), { microtaskMode: "afterEvaluate", codeGeneration: { wasm: false } });
const shared = newRealm();

// A refused import() rejects with an error of this realm, whose constructors would compile code here.
for (const sample of [function () {}, async function () {}, function* () {}, async function* () {}]) {
  Object.defineProperty(Object.getPrototypeOf(sample), "constructor", { value: undefined });
}
process.on("unhandledRejection", () => {});

parentPort.on("message", ({ script, timeoutMs, trusted }) => {
  const realm = trusted ? shared : newRealm();
  const run = (code) => vm.runInContext(code, realm, { timeout: timeoutMs });
  try {
    run("var outcome; (async () => " + script + ")().then((text) => (outcome = '+' + text), (error) => (outcome = '-' + error)); 0");
    // Read as a plain property: a getter here would run outside the time limit.
    const { value } = Object.getOwnPropertyDescriptor(realm, "outcome") ?? {};
    parentPort.postMessage(typeof value === "string" ? value : "-the script waits for something that never comes; it has no timers, modules or network");
  } catch (error) {
    const isLate = error?.code === "ERR_SCRIPT_EXECUTION_TIMEOUT";
    parentPort.postMessage(isLate ? "-it ran for more than " + timeoutMs + " ms" : "-the script could not be run");
  }
});
`;

export interface OwnSandbox {
  run: Sandbox;
  close(): void;
}

/** Undefined outside Node. The thread starts with the first job. */
export function nodeSandbox(): OwnSandbox | undefined {
  // Looked up at run time, so that bundlers for browsers see no import.
  const threads = globalThis.process?.getBuiltinModule?.("node:worker_threads");
  if (!threads || globalThis.navigator?.userAgent === "Cloudflare-Workers") return undefined;
  let thread: Worker | undefined;
  const close = () => {
    void thread?.terminate();
    thread = undefined;
  };
  const start = () => {
    const resourceLimits = { maxOldGenerationSizeMb: MEMORY_MB };
    return new threads.Worker(THREAD, { eval: true, env: {}, execArgv: [], resourceLimits }).on(
      "error",
      () => {},
    );
  };
  const run = (job: SandboxJob) =>
    new Promise<string>((resolve, reject) => {
      thread ??= start();
      const own = thread;
      const settle = (outcome: string) => {
        clearTimeout(timer);
        own.off("message", settle).off("exit", died);
        if (outcome.startsWith("+")) resolve(outcome.slice(1));
        else reject(new Error(outcome.slice(1)));
      };
      const abandon = (why: string) => {
        if (thread === own) close();
        settle(`-${why}`);
      };
      const died = () => abandon(`it used more than ${MEMORY_MB} MB of memory`);
      const timer = setTimeout(
        () => abandon(`it ran for more than ${job.timeoutMs} ms`),
        job.timeoutMs + GRACE_MS,
      );
      own.on("message", settle).on("exit", died).postMessage(job);
    });
  return { run, close };
}
