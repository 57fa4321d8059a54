// A suite's Python, in processes that stay warm between cells.

import { type ChildProcessByStdio, spawn } from "node:child_process";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import type { Readable, Writable } from "node:stream";
import type { ProgramJob } from "../../../generated/types.ts";
import WORKER from "./worker.py";

type Job = Extract<ProgramJob, { kind: "python" }>;

const MOST_PROCESSES = 8;
/** Starting Python costs more than most jobs do, so a job waits this long for a running process first. */
const PATIENCE_MS = 250;
const EXIT_MS = 1000;

export class Python {
  readonly #folder: string;
  /** One for each file, since two files' modules may have the same names. */
  readonly #pools = new Map<string, Pool>();

  constructor(folder: string) {
    this.#folder = folder;
  }

  run(job: Job, timeoutMs: number): Promise<string> {
    const usual = process.platform === "win32" ? "python" : "python3";
    const executable = job.executable ?? process.env.PROMPTFOO_PYTHON ?? usual;
    const path = job.path && resolve(this.#folder, job.path);
    const key = JSON.stringify([executable, path, job.workers]);
    const pool = this.#pools.get(key) ?? new Pool(executable, Math.max(1, job.workers ?? MOST_PROCESSES));
    this.#pools.set(key, pool);
    return pool.run(JSON.stringify({ ...job, path }), timeoutMs);
  }

  async close(): Promise<void> {
    await Promise.all([...this.#pools.values()].map((pool) => pool.close()));
  }
}

class Pool {
  readonly #executable: string;
  readonly #most: number;
  readonly #all = new Set<Process>();
  readonly #idle: Process[] = [];
  readonly #waiting: ((free: Process) => void)[] = [];

  constructor(executable: string, most: number) {
    this.#executable = executable;
    this.#most = most;
  }

  async run(job: string, timeoutMs: number): Promise<string> {
    let worker = this.#idle.pop() ?? (await this.#next());
    if (worker.hasEnded) {
      this.#all.delete(worker);
      worker = this.#start();
    }
    try {
      return await worker.run(job, timeoutMs);
    } finally {
      this.#release(worker);
    }
  }

  async close(): Promise<void> {
    this.#waiting.length = 0;
    await Promise.all([...this.#all].map((worker) => worker.close()));
  }

  async #next(): Promise<Process> {
    if (this.#all.size === 0) return this.#start();
    const grow = () =>
      this.#all.size < this.#most && this.#waiting.length > 0 && this.#release(this.#start());
    const timer = setTimeout(grow, PATIENCE_MS);
    return new Promise<Process>((resolve) => this.#waiting.push(resolve)).finally(() => clearTimeout(timer));
  }

  #start(): Process {
    const worker = new Process(this.#executable);
    this.#all.add(worker);
    return worker;
  }

  #release(worker: Process): void {
    const next = this.#waiting.shift();
    if (next) next(worker);
    else this.#idle.push(worker);
  }
}

class Process {
  hasEnded = false;
  readonly #child: ChildProcessByStdio<Writable, Readable, null>;
  readonly #ended: Promise<void>;
  #job: { resolve(answer: string): void; reject(error: Error): void } | undefined;

  constructor(executable: string) {
    this.#child = spawn(executable, ["-u", "-c", WORKER], { stdio: ["pipe", "pipe", "inherit"] });
    createInterface({ input: this.#child.stdout }).on("line", (line) => this.#job?.resolve(line));
    // Writing fails only because the process has ended, which is reported below.
    this.#child.stdin.on("error", () => {});
    this.#ended = new Promise((ended) => {
      const end = (why: string) => {
        this.#fail(why);
        ended();
      };
      this.#child.on("error", ({ message }) =>
        end(`cannot start Python (${message}); name it in PROMPTFOO_PYTHON`),
      );
      this.#child.on("exit", (code, signal) => end(`Python exited with ${code ?? signal}`));
    });
  }

  run(job: string, timeoutMs: number): Promise<string> {
    const timer = setTimeout(() => {
      this.#fail(`it ran for more than ${timeoutMs} ms`);
      this.#child.kill("SIGKILL");
    }, timeoutMs);
    return new Promise<string>((resolve, reject) => {
      this.#job = { resolve, reject };
      this.#child.stdin.write(`${job}\n`);
    }).finally(() => clearTimeout(timer));
  }

  /** An idle process exits by itself, and so runs its `atexit` handlers. */
  async close(): Promise<void> {
    this.#child.stdin.end();
    const timer = setTimeout(() => this.#child.kill("SIGKILL"), EXIT_MS);
    await this.#ended;
    clearTimeout(timer);
  }

  #fail(why: string): void {
    this.hasEnded = true;
    this.#job?.reject(new Error(why));
  }
}
