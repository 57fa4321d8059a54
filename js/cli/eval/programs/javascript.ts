// A suite's JavaScript and TypeScript, run in this process.

import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { messageOf } from "../../../errors.ts";
import type { ProgramJob } from "../../../generated/types.ts";
import type { createJiti } from "./loader.ts";

type Job<Kind> = Extract<ProgramJob, { kind: Kind }>;
type Exports = Record<string, unknown>;

/** The program could not be started, which is not the same as its failing. */
class Unusable extends Error {}

export class JavaScript {
  readonly #folder: string;
  readonly #modules = new Map<string, Promise<Exports>>();
  readonly #instances = new Map<string, Exports>();
  #jiti: ReturnType<typeof createJiti> | undefined;

  constructor(folder: string) {
    this.#folder = folder;
  }

  async run(job: Job<"inline" | "module" | "instance">): Promise<string> {
    if (job.kind === "inline") {
      // promptfoo's inline scripts reach modules this way.
      Object.assign(process, { mainModule: { require: createRequire(join(this.#folder, "suite.js")) } });
      return new Function(`return ${job.script}`)();
    }
    try {
      const exports = await this.#load(job.path);
      const call = job.kind === "module" ? exportedFunction(exports, job) : this.#method(exports, job);
      const began = performance.now();
      const returned = await call();
      const changed = job.kind === "module" && job.changes !== null ? job.arguments[job.changes] : undefined;
      return JSON.stringify({ value: returned ?? changed, ms: Math.round(performance.now() - began) });
    } catch (error) {
      return failure(error);
    }
  }

  runNow(job: Job<"module">): string {
    try {
      return JSON.stringify({
        value: exportedFunction(this.#loader(resolve(this.#folder, job.path)), job)(),
      });
    } catch (error) {
      return failure(error);
    }
  }

  /** Lets each provider release what it holds. Its failing to is of no use to anyone by now. */
  async close(): Promise<void> {
    const cleanups = [...this.#instances.values()].map(
      async (it) => typeof it.cleanup === "function" && it.cleanup(),
    );
    await Promise.allSettled(cleanups);
  }

  get #loader(): ReturnType<typeof createJiti> {
    if (!this.#jiti) {
      const loader: { createJiti: typeof createJiti } = createRequire(import.meta.url)("#loader");
      this.#jiti = loader.createJiti(join(this.#folder, "suite.js"), { interopDefault: false });
    }
    return this.#jiti;
  }

  #load(path: string): Promise<Exports> {
    let module = this.#modules.get(path);
    if (!module) {
      module = this.#loader.import<Exports>(resolve(this.#folder, path)).catch((error) => {
        throw new Unusable(`cannot load ${path}: ${messageOf(error).split("\nRequire stack")[0]}`);
      });
      this.#modules.set(path, module);
    }
    return module;
  }

  #method(exports: Exports, { path, options, method, arguments: values }: Job<"instance">): () => unknown {
    const key = JSON.stringify([path, options]);
    let instance = this.#instances.get(key);
    if (!instance) {
      const exported = defaultOf(exports);
      instance = typeof exported === "function" ? Reflect.construct(exported, [options]) : exported;
      this.#instances.set(key, instance as Exports);
    }
    const found = instance?.[method];
    if (typeof found !== "function")
      throw new Unusable(`${path} must export a class with the method ${method}`);
    return () => found.apply(instance, values);
  }
}

/** A CommonJS module's `exports.default` lies one level deeper than an ES module's. */
function defaultOf(exports: Exports): unknown {
  const first = (exports.default ?? exports) as Exports;
  return first.default ?? first;
}

function exportedFunction(exports: Exports, { path, name, arguments: values }: Job<"module">): () => unknown {
  const found = name
    ? (exports[name] ?? (exports.default as Exports | undefined)?.[name])
    : defaultOf(exports);
  if (typeof found === "function") return () => found(...values);
  if (found === undefined || (found === exports && !Array.isArray(found))) {
    throw new Unusable(`${path} has no ${name ? `export ${name}` : "default export"}`);
  }
  return () => found;
}

function failure(error: unknown): string {
  return JSON.stringify({ [error instanceof Unusable ? "unusable" : "thrown"]: messageOf(error) });
}
