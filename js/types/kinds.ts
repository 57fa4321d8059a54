// The operations other than chat. Each takes the same models, keys, bounds and budgets as a run.

import type * as engine from "../generated/types.ts";
import type { Input, RequestOptions } from "./requests.ts";

export interface EmbedRequest extends RequestOptions, engine.EmbedInput {}
export interface ImageRequest extends RequestOptions, Input<engine.ImageInput> {}
export interface SpeechRequest extends RequestOptions, engine.SpeechInput {}
export interface TranscribeRequest extends RequestOptions, Input<engine.TranscribeInput> {}
export interface RerankRequest extends RequestOptions, Input<engine.RerankInput> {}

export type Questions = Record<string, Input<engine.DecisionQuestion>>;

export interface DecideRequest<Asked extends Questions = Questions>
  extends RequestOptions,
    Omit<engine.DecideInput, "questions"> {
  questions: Asked;
}

export interface Speech {
  audio: Uint8Array;
  mimeType: string;
  /** Such as `mp3`. */
  format: string;
}

/** Under each question's key, the answer of its kind. A choice's value is one of its options. */
export type Answers<Asked extends Questions> = {
  -readonly [Key in keyof Asked]: Extract<engine.DecisionAnswer, { type: Asked[Key]["type"] }> &
    (Asked[Key] extends { options: readonly { value: infer Value }[] } ? { value: Value } : unknown);
};
