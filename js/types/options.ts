import type * as engine from "../generated/types.ts";
import type { Catalog, MessageInput } from "./requests.ts";

type Awaitable<T> = T | PromiseLike<T>;

export interface EngineOptions {
  /** Default: none, which leaves every preset's models, as `vendor/apiName`. */
  catalog?: Catalog;
  /** Where key variables are looked up. Default: `process.env`, where there is one. */
  env?: object;
  /** Replaces the global `fetch`. It must honour `init.signal`. */
  fetch?: (url: string, init: RequestInit) => Awaitable<Response>;
  /** Your own ways of calling a model, by the name that a vendor's `driver` gives. */
  drivers?: Record<string, Driver>;
  /** Finds a key, such as in a secret manager. Nothing leaves the search to the next source. */
  credentials?: (query: engine.CredentialQuery) => Awaitable<string | null | undefined>;
  /** More template variables, for each run. */
  placeholders?: (run: engine.RunInfo) => Awaitable<object | undefined>;
  /** Default: the console. */
  logger?: (entry: engine.LogEntry) => unknown;
  /** Keeps budgets and records on disk, in place of `store` and `ledger`. See `openState` in `fairlead/node`. */
  state?: EngineState;
  store?: Store;
  /** Default: one in this engine's memory. */
  ledger?: Ledger;
  /** Told of every attempt, refusal, error and denied budget. */
  audit?: (event: engine.AuditEvent) => unknown;
  /** Told of refusals and served fallbacks. */
  telemetry?: (signal: engine.TelemetrySignal) => unknown;
  policies?: Policies;
}

/**
 * Answers whole, or as a stream of pieces of which one has a `stopReason`. What it throws is classified
 * as a provider's error is, by its `class`, `status`, `code` and `message`.
 */
export type Driver = (
  call: engine.DriverCall & { signal: AbortSignal },
) => Awaitable<engine.DriverEvent | AsyncIterable<engine.DriverEvent>>;

/** Saving never delays or fails a run. A record's insert ends before its update begins. */
export interface Store {
  insert(record: engine.RunRecord): unknown;
  update(record: engine.RunRecord): unknown;
}

export interface EngineState {
  readonly ledger: Ledger;
  /** A store that keeps records for as long as a catalog says. */
  storeFor(catalog: Catalog | undefined): Store;
}

export type BudgetTerms = Pick<engine.BudgetStatus, "name" | "ceilingUsd" | "period">;

/** Each call must be atomic and safe to repeat. If `reserve` throws, the model is not called. */
export interface Ledger {
  reserve(hold: engine.Hold): Awaitable<engine.Verdict>;
  /** The call is still running: extend its hold. */
  renew(hold: engine.Hold): unknown;
  settle(hold: engine.Hold, charge: engine.Charge): unknown;
  status(budget: BudgetTerms): Awaitable<engine.BudgetStatus>;
  reset(budget: BudgetTerms): unknown;
}

/** Each answers at once. Returning nothing, or throwing, leaves the engine's own decision. */
export interface Policies {
  failover?: FailoverPolicy;
  effort?: (
    query: engine.EffortQuery,
  ) => (Pick<engine.EffortGrant, "granted"> & Partial<engine.EffortGrant>) | undefined;
  /** The messages to send after a change of model, in place of stripping their reasoning. */
  thinking?: (query: engine.ThinkingQuery) => readonly MessageInput[] | undefined;
}

export interface FailoverPolicy {
  /** Failover settings that override the run's own. */
  settings?: (run: engine.RunInfo) => engine.Settings | undefined;
  decide?: (failure: engine.FailoverQuery) => engine.FailoverQuery["decision"] | undefined;
  delayMs?: (failure: engine.FailoverQuery) => number | undefined;
  /** Indexes into the query's candidates, in the order to try. One that is left out is not tried. */
  order?: (query: engine.OrderQuery) => readonly number[] | undefined;
}
