// The engine's options, as src/web/library calls them: every hook takes and gives JSON text.

import { messageOf } from "../errors.ts";
import type { HookMode, HookName, HookSpec } from "../generated/types.ts";
import { Call, type Transport, throughOwnFetch } from "../host/call.ts";
import { readHead } from "../host/head.ts";
import { usualTransport } from "../host/node.ts";
import type { EngineOptions } from "../types/options.ts";
import { DriverSession } from "./driver.ts";
import type { Instance } from "./instance.ts";
import { toJson } from "./json.ts";

export type Hook = (argumentList: string) => unknown;
type Callback = (...args: never[]) => unknown;

const OTHER_OPTIONS = ["catalog", "env", "fetch", "drivers"];
/** Objects of the user's own, which may have other members but must have all of ours. */
const SERVICES = ["store", "ledger"];

export class Bridge {
  readonly env: object;
  readonly hookNames: HookName[];
  readonly driverNames: string[];
  /** The one that has the engine's catalog loaded. */
  instance!: Instance<unknown>;
  readonly #transport: Transport;
  readonly #hooks = new Map<HookName, Hook>();
  readonly #drivers: NonNullable<EngineOptions["drivers"]>;

  constructor(options: EngineOptions, hooks: HookSpec[]) {
    refuseUnknown(options, [...OTHER_OPTIONS, ...hooks.map(({ name }) => name)]);
    this.env = options.env ?? globalThis.process?.env ?? {};
    this.#transport = options.fetch ? throughOwnFetch(callable(options.fetch, "fetch")) : usualTransport;
    this.#drivers = { ...options.drivers };
    this.driverNames = Object.keys(this.#drivers);
    for (const name of this.driverNames) callable(this.#drivers[name], `drivers.${name}`);
    for (const { name, mode } of hooks) {
      const callback = callbackAt(options, name);
      if (callback) this.#hooks.set(name, this.adapt(name, callback, mode));
    }
    this.hookNames = [...this.#hooks.keys()];
  }

  hook(name: HookName): Hook | undefined {
    return this.#hooks.get(name);
  }

  send(head: string, body: Uint8Array<ArrayBuffer>, port: number): Call {
    const { exports, open } = this.instance;
    return new Call(exports, port, this.#transport(readHead(head), body), open);
  }

  drive(name: string, call: string): DriverSession {
    return new DriverSession(
      this.#drivers[name] as NonNullable<EngineOptions["drivers"]>[string],
      call,
      this.instance.open,
    );
  }

  /** Wraps a user's callback so that it takes and gives JSON text. */
  adapt(name: string, callback: Callback, mode: HookMode): Hook {
    const call = (argumentList: string) => callback(...(JSON.parse(argumentList) as never[]));
    if (mode === "query_async") return async (argumentList) => toJson(await call(argumentList));
    if (mode === "notify_async") return async (argumentList) => void (await call(argumentList));
    return (argumentList) => {
      const answer = call(argumentList);
      if (!(answer instanceof Promise)) return mode === "query" ? toJson(answer) : undefined;
      answer.catch((error: unknown) => this.#report(name, error));
      if (mode === "query") throw new TypeError(`${name} must answer at once, not with a promise`);
      return undefined;
    };
  }

  #report(name: string, error: unknown): void {
    const message = `${name} failed: ${messageOf(error)}`;
    const entry = { severity: "warning", category: "host", message, runId: null, prompt: null, model: null };
    const logger = name === "logger" ? undefined : this.hook("logger");
    try {
      logger ? logger(JSON.stringify([entry])) : console.warn(`fairlead: ${message}`);
    } catch {
      // A logger's own failure has nowhere to go.
    }
  }
}

/** The user's function for a hook, bound to the object that holds it. */
function callbackAt(options: EngineOptions, name: HookName): Callback | undefined {
  const path = name.split(".");
  const owner = path.slice(0, -1).reduce(member, options);
  const callback = path.reduce(member, options) as Callback | undefined;
  const isRequired = owner !== undefined && SERVICES.some((service) => service === path[0]);
  return callback !== undefined || isRequired ? callable(callback, name).bind(owner) : undefined;
}

function member(owner: unknown, key: string): unknown {
  return (owner as Record<string, unknown> | undefined)?.[key] ?? undefined;
}

export function callable<T>(value: T | undefined, name: string): T {
  if (typeof value !== "function") throw new TypeError(`${name}: expected a function`);
  return value;
}

/** `paths` names every option, and `prefix` is the path of `group`. */
function refuseUnknown(group: object, paths: string[], prefix = ""): void {
  const below = paths.filter((name) => name.startsWith(prefix));
  const known = new Set(below.map((name) => name.slice(prefix.length).split(".")[0]));
  for (const [key, value] of Object.entries(group)) {
    if (!known.has(key)) {
      throw new TypeError(`createEngine has no option \`${prefix}${key}\`; it has ${[...known].join(", ")}`);
    }
    const isGroup = !below.includes(prefix + key) && !SERVICES.includes(key);
    if (isGroup && typeof value === "function") throw new TypeError(`${prefix}${key}: expected an object`);
    if (isGroup && value) refuseUnknown(value, paths, `${prefix}${key}.`);
  }
}
