import type * as engine from "../generated/types.ts";
import type { MessageInput } from "./requests.ts";

export interface ResponseOptions {
  /** `fairlead`, the default, is for `readStream` from `fairlead/client`. `ai-sdk` is for `useChat`. */
  format?: "fairlead" | "ai-sdk";
  headers?: ConstructorParameters<typeof Headers>[0];
}

interface Outcome<Value>
  extends Omit<engine.RunResultFields, "success" | "value" | "error" | "additionalResults" | "messages"> {
  /** The request's messages, and then what the run added. Pass them as `messages` to go on. */
  messages: MessageInput[];
  /** A chat's `value` as JSON text, with every digit and its keys in order. Absent when the value is a string. */
  valueJson?: string;
  /** A parallel run's other successes, best first. */
  additionalResults: RunSuccess<Value>[];
  /** The run's final record. */
  record: engine.RunRecord;
  /** The final records of every run below this one, parents first. */
  childRecords: engine.RunRecord[];
}

export interface RunSuccess<Value = unknown> extends Outcome<Value> {
  success: true;
  /** Only a run with a tool that hands control back can be paused. */
  paused: boolean;
  value: Value;
  error: null;
  model: string;
  vendor: string;
}

/** The model called tools that are yours to run or to approve, so there is no answer yet. */
export interface RunPause extends Outcome<never> {
  success: true;
  paused: true;
  /** What the model said beside its calls, if the run asks for text. */
  value: string | undefined;
  error: null;
  model: string;
  vendor: string;
}

export interface RunFailure extends Outcome<never> {
  success: false;
  paused: false;
  /** What could be parsed of output that failed validation. */
  value?: unknown;
  error: engine.RunError;
}

/** How a run ended. Test `success` to narrow it. */
export type RunResult<Value = unknown> = RunSuccess<Value> | RunFailure;

/** How a run ended that has a tool without `execute`, or one that may need approval. Test `paused` too. */
export type PausableResult<Value = unknown> = RunResult<Value> | RunPause;

export type RenderResult = Omit<engine.RenderResultFields, "success" | "error"> &
  ({ success: true; error: null } | { success: false; error: engine.RunError });

/** A value that is still being written: any member may be missing, and the last string may be cut. */
export type PartialValue<T> = T extends readonly (infer Item)[]
  ? PartialValue<Item>[]
  : T extends object
    ? { [Key in keyof T]?: PartialValue<T[Key]> }
    : T extends string
      ? string
      : T;

export type StreamEvent<Value = unknown> =
  Exclude<engine.EngineEvent, { type: "partial_object" }> | { type: "partial"; value: PartialValue<Value> };

/** A run's events, ending in `finish` or `error`. It can be iterated once; leaving the loop cancels the run. */
export interface RunStream<Value = unknown, Result = RunResult<Value>>
  extends AsyncIterable<StreamEvent<Value>> {
  /** Settles whether or not the events are read, and never rejects. */
  readonly result: Promise<Result>;
  cancel(): void;
  /**
   * The run as server-sent events for a browser, in place of iterating it. The run is cancelled when the
   * reader leaves. Nothing is sent of its record, its cost, its providers or their errors.
   */
  toResponse(options?: ResponseOptions): Response;
}
