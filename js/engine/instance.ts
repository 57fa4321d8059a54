// A wasm instance, and what happens when it traps.
//
// Whatever escapes from wasm (a panic, a stack overflow, no memory) leaves the instance corrupt. It is
// then never entered again: its calls fail, its connections and timers are released, and the next call
// gets a new instance.
//
// A host can also terminate a script outright, as Cloudflare does at its CPU limit. No `catch` or `finally`
// runs then, so it shows only later, as a call into wasm that never returned.

import type { Abortable, Inbox } from "../host/inbox.ts";

/** A loader in dist/wasm. */
export interface Build<Exports> {
  compile(): Promise<WebAssembly.Module>;
  glue(supervision: object): Exports & Starter;
}

interface Starter extends Inbox {
  (options: { module_or_path: WebAssembly.Module }): Promise<unknown>;
  initSync(options: { module: WebAssembly.Module }): unknown;
}

/** What a dead instance returns: the glue reads it as no value and no error. */
const NOTHING = [0, 0, 0, 0];

/** The glue calls these all the time from within wasm, to pass values. */
const GLUE_HELPER = /^__(wbindgen|externref)_/;

export class Instance<Exports> {
  readonly exports: Exports & Starter;
  readonly open = new Set<Abortable>();
  trap: Error | undefined;
  readonly #timers = new Set<ReturnType<typeof setTimeout>>();

  /** Calls into wasm that have not returned. */
  #depth = 0;

  constructor(build: Pick<Build<Exports>, "glue">) {
    this.exports = build.glue({
      guard: (exports: WebAssembly.Exports) =>
        Object.fromEntries(Object.entries(exports).map(([name, value]) => [name, this.#guard(name, value)])),
      watch: (value: unknown, port: number) =>
        Promise.resolve(value).then(
          (settled) => this.exports.tell(port, 0, settled),
          (error: unknown) => this.exports.fail(port, error),
        ),
      setTimeout: (callback: () => void, ms: number) => {
        const timer = setTimeout(() => {
          this.#timers.delete(timer);
          callback();
        }, ms);
        this.#timers.add(timer);
        return timer;
      },
      clearTimeout: (timer: ReturnType<typeof setTimeout>) => {
        this.#timers.delete(timer);
        clearTimeout(timer);
      },
    });
  }

  /** Calls into wasm for a value, and throws if that traps. */
  call<T>(use: (exports: Exports) => T): T {
    const value = use(this.exports);
    if (this.trap) throw this.trap;
    return value;
  }

  /** Treats a termination as a trap. Call it only where wasm cannot be on the stack. */
  checkTermination(): void {
    if (this.#depth > 0 && !this.trap) this.#abandon("its host terminated it in the middle of a call");
  }

  #guard(name: string, exported: WebAssembly.ExportValue): unknown {
    if (typeof exported !== "function") return exported;
    const isHelper = GLUE_HELPER.test(name);
    return (...args: unknown[]) => {
      if (this.trap) return NOTHING;
      // Either wasm has called out and is being called back, or an earlier call was terminated.
      if (this.#depth > 0 && !isHelper) queueMicrotask(() => this.checkTermination());
      this.#depth++;
      try {
        return exported(...args);
      } catch (cause) {
        this.#abandon(cause);
        return NOTHING;
      } finally {
        this.#depth--;
      }
    };
  }

  #abandon(cause: unknown): void {
    const trap = new Error(`the engine crashed, and restarts on the next call: ${cause}`, { cause });
    this.trap ??= trap;
    // Later, since wasm frames that are still on the stack may open more.
    queueMicrotask(() => {
      for (const timer of this.#timers) clearTimeout(timer);
      for (const work of this.open) work.abort(trap);
      this.#timers.clear();
      this.open.clear();
    });
  }
}

/** Gives a build's healthy instance, starting another after a trap. */
export type Supervisor<Exports> = () => Instance<Exports>;

const supervisors = new WeakMap<object, Promise<unknown>>();

/** Compiles a build, once. */
export function supervise<Exports>(build: Build<Exports>): Promise<Supervisor<Exports>> {
  if (!supervisors.has(build.compile)) supervisors.set(build.compile, load(build));
  return supervisors.get(build.compile) as Promise<Supervisor<Exports>>;
}

async function load<Exports>(build: Build<Exports>): Promise<Supervisor<Exports>> {
  const module = await build.compile().catch((cause: unknown) => {
    supervisors.delete(build.compile);
    const advice = "if your bundler left it behind, copy it from fairlead/dist/wasm to beside the bundle";
    throw new Error(`could not load Fairlead's .wasm file (${cause}); ${advice}`, { cause });
  });
  let instance = new Instance(build);
  await instance.exports({ module_or_path: module });
  return () => {
    if (instance.trap) {
      const next = new Instance(build);
      next.exports.initSync({ module });
      instance = next;
    }
    return instance;
  };
}
