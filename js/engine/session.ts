// An engine's life in wasm: starts its operations, and loads its catalog again after a trap.

import type * as core from "#core";
import { CatalogError, messageOf, readingCatalog } from "../errors.ts";
import type { LibraryOperation } from "../generated/types.ts";
import type { Inbox } from "../host/inbox.ts";
import type { EngineOptions } from "../types/options.ts";
import type { MessageInput, RunRequest } from "../types/requests.ts";
import type { RunResult } from "../types/results.ts";
import { Bridge, callable, type Hook } from "./bridge.ts";
import type { Instance, Supervisor } from "./instance.ts";
import { toJson } from "./json.ts";
import { completeResult, crashedResult, vectorsOf } from "./result.ts";
import { isStandardSchema, Validator, withSchema } from "./schema.ts";
import { ToolRunner } from "./tools.ts";

type Exports = ReturnType<typeof core.glue>;
type Core = InstanceType<Exports["Core"]>;

const utf8 = new TextEncoder();

export interface Pending<T> {
  answer: Promise<T>;
  cancel(): void;
}

/** A request as wasm takes it, with the callbacks of `Caller` in src/web/library/bridge.rs. */
interface Call {
  request: string;
  problem?: string;
  signal?: AbortSignal;
  /** Makes the value that the caller sees from the one in the result's JSON. */
  finishValue?: (value: unknown) => unknown;
  valueJson?: string;
  onRunCreated?: Hook;
  onProgress?: Hook;
  validate?: Hook;
  tools?: ToolRunner;
  messages?: readonly MessageInput[];
  write?: (events: string) => Promise<void> | undefined;
}

export class Session {
  readonly bridge: Bridge;
  readonly #supervisor: Supervisor<Exports>;
  readonly #catalog: string;
  /** The in-memory ledger copies itself here, and is restored from here after a trap. */
  readonly #ledgerBackup = new Map<string, string>();
  #loaded: { instance: Instance<Exports>; core: Core } | undefined;

  constructor(supervisor: Supervisor<Exports>, options: EngineOptions) {
    this.#supervisor = supervisor;
    this.bridge = new Bridge(options, JSON.parse(supervisor().call(({ hookSpecs }) => hookSpecs())));
    this.#catalog = catalogJson(options.catalog ?? {});
    this.#load();
  }

  /** That of the instance in which the next call will run. */
  get inbox(): Inbox {
    return this.#load().instance.exports;
  }

  /** Calls the engine for a value. */
  use<T>(use: (core: Core) => T): T {
    const { instance, core } = this.#load();
    return instance.call(() => use(core));
  }

  /** An operation that is not a run. It rejects when it fails. */
  async ask<T>(operation: LibraryOperation, argument: unknown = null): Promise<T> {
    return this.#start(operation, { request: toJson(argument) }, (answer) => JSON.parse(answer) as T).answer;
  }

  /** An operation that takes a run's request, and has no record. */
  preview<T>(operation: LibraryOperation, request: object): Promise<T> {
    return this.#start(operation, this.#prepare(request), (answer) => JSON.parse(answer) as T).answer;
  }

  /** An operation that runs a model. It never rejects. */
  run(operation: LibraryOperation, request: object, write?: Call["write"]): Pending<RunResult> {
    const call = this.#prepare(request);
    call.write = write;
    const supervisor = this.#supervisor;
    const given = messagesOf(supervisor, call.request);
    const { answer, cancel } = this.#start(operation, call, (fields, records) => {
      const result = completeResult(JSON.parse(fields), records, given, call.finishValue);
      for (const each of [result, ...result.additionalResults]) {
        each.messages = [
          ...(call.messages ?? []),
          ...(each.messages ?? (each.message ? [each.message] : [])),
        ];
      }
      if (call.valueJson !== undefined) result.valueJson = call.valueJson;
      return result;
    });
    const result = answer.catch((error) => ({
      ...crashedResult(supervisor().exports.blankResult(), error),
      messages: [...(call.messages ?? [])],
    }));
    return { answer: call.tools ? result.finally(() => call.tools?.stop()) : result, cancel };
  }

  /** A promise that fails if the instance traps before `begin` has settled it. */
  supervised<T>(begin: (core: Core, resolve: (value: T) => void, reject: (error: Error) => void) => void) {
    return new Promise<T>((resolve, reject) => {
      const { instance, core } = this.#load();
      const work = { abort: reject };
      const closing =
        <V>(settle: (value: V) => void) =>
        (value: V) => {
          instance.open.delete(work);
          settle(value);
        };
      instance.open.add(work);
      begin(core, closing(resolve), closing(reject));
    });
  }

  #load(): { instance: Instance<Exports>; core: Core } {
    const instance = this.#supervisor();
    if (this.#loaded?.instance !== instance) {
      const { hookNames, driverNames } = this.bridge;
      const create = ({ Core }: Exports) =>
        new Core(this.#catalog, hookNames, driverNames, this.#ledgerBackup);
      this.#loaded = { instance, core: readingCatalog(() => instance.call(create)) };
      this.bridge.instance = instance;
    }
    return this.#loaded;
  }

  #start<T>(
    operation: LibraryOperation,
    call: Call,
    read: (answer: string, records: string) => T,
  ): Pending<T> {
    let cancel = () => {};
    const answer = this.supervised<T>((core, resolve, reject) => {
      const { inbox } = this;
      const port = core.start(operation, utf8.encode(call.request), call.problem, this.bridge, {
        onRunCreated: call.onRunCreated,
        onProgress: call.onProgress,
        validate: call.validate,
        tools: call.tools,
        write: call.write,
        takeVectors(numbers: Float64Array, dimensions: number) {
          call.finishValue = () => vectorsOf(numbers, dimensions);
        },
        takeAudio(audio: Uint8Array, mimeType: string) {
          call.finishValue = (value) => ({ ...(value as object), audio, mimeType });
        },
        takeValueJson(json: string) {
          call.valueJson = json;
        },
        resolve: (answer: string, records: string) => resolve(read(answer, records)),
        reject: (message: string) => reject(new Error(message)),
      });
      cancel = () => inbox.tell(port, 0, undefined);
    });
    const { signal } = call;
    if (!signal) return { answer, cancel };
    if (signal.aborted) cancel();
    signal.addEventListener("abort", cancel);
    return { answer: answer.finally(() => signal.removeEventListener("abort", cancel)), cancel };
  }

  /** What is wrong with a request becomes its `problem`, so that it fails as any other run does. */
  #prepare(request: object): Call {
    try {
      if (typeof request !== "object" || !request) {
        throw new TypeError("expected a request object, such as { model, messages } or { prompt, data }");
      }
      const { signal, schema, onRunCreated, onProgress, ...options } = request as RunRequest;
      if (signal && typeof signal.addEventListener !== "function") {
        throw new TypeError("signal: expected an AbortSignal");
      }
      if (schema && options.outputSchema) throw new TypeError("give `schema` or `outputSchema`, not both");
      const validator = isStandardSchema(schema) ? new Validator(schema) : undefined;
      const notifier = <T>(name: string, callback: ((value: T) => unknown) | undefined) =>
        callback && this.bridge.adapt(name, callable(callback, name), "notify");
      const tools =
        Array.isArray(options.tools) && options.tools.length > 0 ? new ToolRunner(options.tools) : undefined;
      const described = tools ? { ...options, tools: tools.definitions } : options;
      return {
        request: toJson(schema ? withSchema(described, schema) : described),
        tools,
        // A copy, since callers push to their list while a run is under way.
        messages: Array.isArray(options.messages) ? [...options.messages] : undefined,
        signal,
        finishValue: validator && ((value) => validator.outputFor(value)),
        validate: validator && this.bridge.adapt("schema", (value) => validator.check(value), "query_async"),
        onRunCreated: notifier("onRunCreated", onRunCreated),
        onProgress: notifier("onProgress", onProgress),
      };
    } catch (error) {
      return { request: "", problem: messageOf(error) };
    }
  }
}

/** Made apart from the call, so that a result keeps only its request's text alive. */
function messagesOf(supervisor: Supervisor<Exports>, request: string) {
  return () => JSON.parse(supervisor().call((exports) => exports.messagesOf(request)));
}

function catalogJson(catalog: unknown): string {
  if (typeof catalog === "string") {
    throw new CatalogError('`catalog` is an object; to read a file, use loadCatalog from "fairlead/node"');
  }
  try {
    return toJson(catalog);
  } catch (error) {
    throw new CatalogError(messageOf(error));
  }
}
