// Runs a suite's own programs, with the user's rights. The engine calls it only once the user has allowed that.

import { execFile } from "node:child_process";
import { Console } from "node:console";
import { resolve } from "node:path";
import { promisify, stripVTControlCharacters } from "node:util";
import { messageOf } from "../../../errors.ts";
import type { Programs } from "../../../eval/types.ts";
import type { ProgramJob } from "../../../generated/types.ts";
import { JavaScript } from "./javascript.ts";
import { Python } from "./python.ts";

const LARGEST_OUTPUT_BYTES = 32 << 20;

export class SuitePrograms implements Programs {
  /** A program has run, and may have left something open in this process. */
  hasRun = false;
  readonly #folder: string;
  readonly #env: Record<string, string | undefined>;
  readonly #javascript: JavaScript;
  readonly #python: Python;
  readonly #closed = new AbortController();

  constructor(folder: string, env: Record<string, string | undefined>) {
    this.#folder = resolve(folder);
    this.#env = env;
    this.#javascript = new JavaScript(this.#folder);
    this.#python = new Python(this.#folder);
  }

  async run(job: ProgramJob, timeoutMs: number): Promise<string> {
    this.#begin();
    if (job.kind === "python") return this.#python.run(job, timeoutMs);
    let timer: NodeJS.Timeout | undefined;
    const late = new Promise<never>((_, reject) => {
      timer = setTimeout(() => reject(new Error(`it ran for more than ${timeoutMs} ms`)), timeoutMs);
    });
    const work = job.kind === "command" ? this.#command(job.words, timeoutMs) : this.#javascript.run(job);
    return Promise.race([work, late]).finally(() => clearTimeout(timer));
  }

  runNow(job: ProgramJob): string {
    this.#begin();
    if (job.kind !== "module") throw new TypeError("only a JavaScript module can answer at once");
    return this.#javascript.runNow(job);
  }

  async close(): Promise<void> {
    this.#closed.abort();
    await Promise.all([this.#python.close(), this.#javascript.close()]);
  }

  #begin(): void {
    if (this.hasRun) return;
    this.hasRun = true;
    // Programs expect the variables of `.env`. What they log must stay out of the results on standard output.
    Object.assign(process.env, this.#env);
    globalThis.console = new Console(process.stderr);
  }

  async #command([command = "", ...words]: string[], timeout: number): Promise<string> {
    const began = performance.now();
    const signal = AbortSignal.any([this.#closed.signal]);
    const running = promisify(execFile)(command, words, {
      cwd: this.#folder,
      maxBuffer: LARGEST_OUTPUT_BYTES,
      timeout,
      signal,
    });
    running.child.stdin?.end();
    try {
      const { stdout, stderr } = await running;
      const value = stripVTControlCharacters(stdout).trim();
      if (!value && stderr.trim()) return JSON.stringify({ thrown: stderr.trim() });
      return JSON.stringify({ value, ms: Math.round(performance.now() - began) });
    } catch (error) {
      // Its own message repeats every argument, prompt and settings included.
      const { code, signal, stderr } = error as { code?: string | number; signal?: string; stderr?: string };
      if (typeof code === "string")
        return JSON.stringify({ unusable: `cannot run ${command}: ${messageOf(error)}` });
      return JSON.stringify({ thrown: `it exited with ${code ?? signal}: ${stderr?.trim()}` });
    }
  }
}
