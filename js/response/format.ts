// What the formats of a response share.

import type { EngineEvent, RunError } from "../generated/types.ts";
import type { PublicError } from "../types/response.ts";
import type { PausableResult } from "../types/results.ts";

/** Turns one run into messages. It copies members by name, so that a new one is never sent by accident. */
export interface Format {
  readonly headers: Record<string, string>;
  start(): object[];
  event(event: EngineEvent): object[];
  end(result: PausableResult): object[];
  error(error: PublicError): object[];
  /** What follows the last message. */
  readonly trailer: string;
}

const MESSAGES = {
  cancelled: "The request was cancelled.",
  deadline: "The answer took too long.",
  budget_exceeded: "The spending limit has been reached.",
  context_length: "The conversation is too long.",
  refusal: "The model declined to answer.",
};

export const UNKNOWN: PublicError = { class: "unknown", message: "The answer could not be completed." };

/** A provider's words may name an account, a key or a model, and most classes tell of the provider too. */
export function publicError(error: RunError): PublicError {
  if (!(error.class in MESSAGES)) return UNKNOWN;
  const known = error.class as keyof typeof MESSAGES;
  return { class: known, message: MESSAGES[known] };
}
