// The engine's options, as src/web/library calls them: every hook takes and gives JSON text.

import { messageOf } from "../errors.ts";
import { Call, type Transport, throughOwnFetch } from "../host/call.ts";
import { readHead } from "../host/head.ts";
import { usualTransport } from "../host/node.ts";
import type { EngineOptions } from "../types/options.ts";
import { DriverSession } from "./driver.ts";
import type { Instance } from "./instance.ts";
import { toJson } from "./json.ts";

export type Hook = (argumentList: string) => unknown;
type Callback = (...args: never[]) => unknown;

/** Whether the engine waits for a hook, and whether it reads the answer. */
type Manner = "told" | "asked" | "awaited" | "answered";

const MANNERS = {
  logger: "told",
  telemetry: "told",
  audit: "awaited",
  credentials: "answered",
  placeholders: "answered",
  "store.insert": "awaited",
  "store.update": "awaited",
  "ledger.reserve": "answered",
  "ledger.renew": "awaited",
  "ledger.settle": "awaited",
  "ledger.status": "answered",
  "ledger.reset": "awaited",
  "policies.failover.settings": "asked",
  "policies.failover.decide": "asked",
  "policies.failover.delayMs": "asked",
  "policies.failover.order": "asked",
  "policies.effort": "asked",
  "policies.thinking": "asked",
} satisfies Record<string, Manner>;

const OTHER_OPTIONS = ["catalog", "env", "fetch", "drivers"];
/** Objects of the user's own, which may have other members but must have all of ours. */
const SERVICES = ["store", "ledger"];

export class Bridge {
  readonly env: object;
  readonly hookNames: string[];
  readonly driverNames: string[];
  /** The one that has the engine's catalog loaded. */
  instance!: Instance<unknown>;
  readonly #transport: Transport;
  readonly #hooks = new Map<string, Hook>();
  readonly #drivers: NonNullable<EngineOptions["drivers"]>;

  constructor(options: EngineOptions) {
    refuseUnknown(options, "");
    this.env = options.env ?? globalThis.process?.env ?? {};
    this.#transport = options.fetch ? throughOwnFetch(callable(options.fetch, "fetch")) : usualTransport;
    this.#drivers = { ...options.drivers };
    this.driverNames = Object.keys(this.#drivers);
    for (const name of this.driverNames) callable(this.#drivers[name], `drivers.${name}`);
    for (const [name, manner] of Object.entries(MANNERS)) {
      const path = name.split(".");
      const owner = path.slice(0, -1).reduce(member, options);
      const callback = member(owner, path.at(-1) as string);
      if (callback === undefined && !(owner && SERVICES.includes(path[0] as string))) continue;
      this.#hooks.set(name, this.adapt(name, callable(callback as Callback, name).bind(owner), manner));
    }
    this.hookNames = [...this.#hooks.keys()];
  }

  hook(name: string): Hook | undefined {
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

  adapt(name: string, callback: Callback, manner: Manner): Hook {
    const call = (argumentList: string) => callback(...(JSON.parse(argumentList) as never[]));
    if (manner === "answered") return async (argumentList) => toJson(await call(argumentList));
    if (manner === "awaited") return async (argumentList) => void (await call(argumentList));
    return (argumentList) => {
      const answer = call(argumentList);
      if (!(answer instanceof Promise)) return manner === "asked" ? toJson(answer) : undefined;
      answer.catch((error: unknown) => this.#report(name, error));
      if (manner === "asked") throw new TypeError(`${name} must answer at once, not with a promise`);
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

function member(owner: unknown, key: string): unknown {
  return (owner as Record<string, unknown> | undefined)?.[key] ?? undefined;
}

export function callable<T>(value: T | undefined, name: string): T {
  if (typeof value !== "function") throw new TypeError(`${name}: expected a function`);
  return value;
}

function refuseUnknown(group: object, prefix: string): void {
  const below = [...OTHER_OPTIONS, ...Object.keys(MANNERS)].filter((name) => name.startsWith(prefix));
  const known = new Set(below.map((name) => name.slice(prefix.length).split(".")[0]));
  for (const [key, value] of Object.entries(group)) {
    if (!known.has(key)) {
      throw new TypeError(`createEngine has no option \`${prefix}${key}\`; it has ${[...known].join(", ")}`);
    }
    const isGroup = !below.includes(prefix + key) && !SERVICES.includes(key);
    if (isGroup && typeof value === "function") throw new TypeError(`${prefix}${key}: expected an object`);
    if (isGroup && value) refuseUnknown(value, `${prefix}${key}.`);
  }
}
