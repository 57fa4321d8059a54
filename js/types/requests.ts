import type * as engine from "../generated/types.ts";
import type { Schema } from "./schema.ts";
import type { ToolInput } from "./tools.ts";

export type Bytes = Uint8Array | ArrayBuffer;

/** A generated type as a caller may write it: lists may be read-only, and `data` may be bytes. */
export type Input<T> = T extends readonly (infer Item)[]
  ? readonly Input<Item>[]
  : T extends object
    ? { [Key in keyof T]: Key extends "data" ? T[Key] | Bytes : Input<T[Key]> }
    : T;

export type Catalog = Input<engine.CatalogSpec>;
export type Prompt = Input<engine.PromptSpec>;
export type MessageInput = Input<engine.Message>;

/** What every operation that runs a model takes. */
export interface RequestOptions
  extends Input<engine.RequestDetails>,
    Input<engine.Settings>,
    Input<engine.ModelParameters>,
    Input<engine.ProviderSettings> {
  /** A route, a catalog model or `vendor/apiName`. It replaces the prompt's models. */
  model?: string;
  /** A one-off chain, in order of preference. */
  models?: Prompt["models"];
  /** A catalog prompt's name, or a prompt written in place. */
  prompt?: string | Prompt;
  /** The template's variables. */
  data?: object;
  /** Variables that outrank `data` and the outputs of child prompts. */
  templateData?: object;
  /** Aborting it closes the connection, and ends the run as `cancelled`. */
  signal?: AbortSignal;
  /** Called for the run and for each child run, before its first call. */
  onRunCreated?: (run: engine.RunInfo) => void;
  onProgress?: (progress: engine.Progress) => void;
}

export interface RunRequest<S extends Schema = Schema> extends RequestOptions {
  /** Short for `prompt: { template }`. */
  template?: string;
  /** The conversation, which follows whatever the prompt renders to. */
  messages?: readonly MessageInput[];
  tools?: readonly ToolInput[];
  toolChoice?: engine.ToolChoice;
  parallelToolCalls?: boolean;
  /** Attached to the last user message, natively or as text. */
  files?: readonly Input<engine.Attachment>[];
  /** What the answer must be. A wrong answer is shown to the model with its errors, and asked for again. */
  schema?: S;
}

export interface ChatRequest<S extends Schema = Schema> extends RunRequest<S> {
  messages: readonly MessageInput[];
}
