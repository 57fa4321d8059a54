// Node's sandbox: a thread with no environment and little memory, and in it bare realms.
// Only strings cross, so a script holds nothing that leads to modules, files or the network.

import type { Worker } from "node:worker_threads";
import type { SandboxJob } from "../generated/types.ts";
import type { Sandbox } from "./types.ts";

const MEMORY_MB = 256;

const THREAD = `
const { parentPort } = require("node:worker_threads");
const vm = require("node:vm");
const newRealm = () => vm.createContext(vm.constants?.DONT_CONTEXTIFY ?? Object.create(null), { microtaskMode: "afterEvaluate", codeGeneration: { wasm: false } });

// A realm costs several times what most scripts do, so those that only read share a frozen one.
// Before Node 20.18 a realm's global object cannot be frozen.
const frozen = vm.constants?.DONT_CONTEXTIFY && newRealm();
const reached = new Set([frozen]);
for (const value of reached) {
  if (Object(value) !== value) continue;
  reached.add(Object.getPrototypeOf(Object.freeze(value)));
  for (const key of Reflect.ownKeys(value)) reached.add(Object.getOwnPropertyDescriptor(value, key).value);
}

// A refused import() rejects with an error of this realm, whose constructors would compile code here.
for (const sample of [function () {}, async function () {}, function* () {}, async function* () {}]) {
  Object.defineProperty(Object.getPrototypeOf(sample), "constructor", { value: undefined });
}
process.on("unhandledRejection", () => {});

// The time limit is kept by ending the thread: vm's own costs a thread for each script.
parentPort.on("message", ({ script, onlyReads }) => {
  try {
    const program = "((run, box) => (run().then((text) => (box.outcome = '+' + text), (error) => (box.outcome = '-' + error)), box))(async () => " + script + ", { outcome: 0 })";
    const { outcome } = vm.runInContext(program, (onlyReads && frozen) || newRealm());
    parentPort.postMessage(typeof outcome === "string" ? outcome : "-the script waits for something that never comes; it has no timers, modules or network");
  } catch {
    parentPort.postMessage("-the script could not be run");
  }
});
parentPort.postMessage("ready");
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
  /** Resolves once it is ready, so that starting takes none of a job's time. */
  const start = () =>
    new Promise<Worker>((resolve, reject) => {
      const resourceLimits = { maxOldGenerationSizeMb: MEMORY_MB };
      const started = new threads.Worker(THREAD, { eval: true, env: {}, execArgv: [], resourceLimits });
      thread = started.on("error", reject).once("message", () => resolve(started));
    });
  const run = async (job: SandboxJob) => {
    const own = thread ?? (await start());
    return new Promise<string>((resolve, reject) => {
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
      const timer = setTimeout(() => abandon(`it ran for more than ${job.timeoutMs} ms`), job.timeoutMs);
      own.on("message", settle).on("exit", died).postMessage(job);
    });
  };
  return { run, close };
}
