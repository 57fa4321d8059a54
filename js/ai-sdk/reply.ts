// A run's result as the AI SDK wants it.

import type {
  LanguageModelV4Content,
  LanguageModelV4FinishReason,
  LanguageModelV4GenerateResult,
  SharedV4ProviderMetadata,
  SharedV4Warning,
} from "@ai-sdk/provider";
import type { Part } from "../generated/types.ts";
import type { RunResult } from "../types/results.ts";

/** What a reply's parts carry under `providerMetadata.fairlead`, to be sent back in the next turn. */
export type Carried = {
  signature?: Part["signature"];
  /** The whole reply's reasoning, signed. It rides on the last part, as a stream learns it only at the end. */
  reasoning?: Part[];
};

const REASONS: Record<string, LanguageModelV4FinishReason["unified"]> = {
  end_turn: "stop",
  stop_sequence: "stop",
  max_tokens: "length",
  tool_use: "tool-calls",
  refusal: "content-filter",
};

/** A failed run. The SDK does not retry it: the engine has done all the retrying that was allowed. */
export class RunFailedError extends Error {
  override readonly name = "RunFailedError";
  declare readonly result: RunResult;

  constructor(result: RunResult) {
    super(result.error?.message, { cause: result.error });
    // Not enumerable, or logging the error would print the conversation.
    Object.defineProperty(this, "result", { value: result });
  }
}

export function errorOf(result: RunResult, signal: AbortSignal | undefined): unknown {
  return signal?.aborted ? signal.reason : new RunFailedError(result);
}

/** The SDK has its own ways to report a refusal, a malformed tool call and output that misses its schema. */
export function isAnswer({ error, malformedToolCall }: RunResult): boolean {
  return !error || error.class === "refusal" || error.class === "invalid_output" || !!malformedToolCall;
}

export function contentOf(result: RunResult, asJson: boolean): LanguageModelV4Content[] {
  const parts = Array.isArray(result.message?.content) ? result.message.content : [];
  const content = parts.flatMap((part) => {
    const providerMetadata =
      part.type !== "reasoning" && part.signature && carry({ signature: part.signature });
    return partOf(part, result).map((own) => (providerMetadata ? { ...own, providerMetadata } : own));
  });
  // The engine may have unfenced or repaired the text, which the SDK is about to parse.
  const text = content.filter((part) => part.type === "text");
  if (asJson && result.success && result.value !== undefined) {
    for (const [at, part] of text.entries()) part.text = at === 0 ? JSON.stringify(result.value) : "";
  }
  const { name, rawArguments = "" } = result.malformedToolCall ?? {};
  if (name)
    content.push({ type: "tool-call", toolCallId: `call_${result.id}`, toolName: name, input: rawArguments });

  const reasoning = parts.filter(({ type }) => type === "reasoning" || type === "redacted_reasoning");
  const last = content.at(-1);
  if (last && reasoning.some(({ signature }) => signature)) {
    last.providerMetadata = carry({ ...last.providerMetadata?.fairlead, reasoning });
  }
  return content;
}

function carry(carried: Carried): SharedV4ProviderMetadata {
  return { fairlead: carried } as SharedV4ProviderMetadata;
}

function partOf(part: Part, { toolCalls }: RunResult): LanguageModelV4Content[] {
  if (part.type === "text" || part.type === "reasoning") return [{ type: part.type, text: part.text }];
  if (part.type === "tool_call" && toolCalls.some(({ id }) => id === part.id)) {
    return [
      { type: "tool-call", toolCallId: part.id, toolName: part.name, input: JSON.stringify(part.arguments) },
    ];
  }
  if ("data" in part && part.mimeType) {
    return [{ type: "file", mediaType: part.mimeType, data: { type: "data", data: part.data } }];
  }
  return [];
}

export function endingOf(
  result: RunResult,
): Pick<LanguageModelV4GenerateResult, "finishReason" | "usage" | "providerMetadata"> {
  const { id: runId, usage, stopReason, model, vendor, totalCostUsd, servedByFallback, attempts } = result;
  const { inputTokens: noCache, cacheReadTokens: cacheRead, cacheWriteTokens: cacheWrite } = usage ?? {};
  const { outputTokens: output, reasoningTokens: reasoning } = usage ?? {};
  const total = noCache === undefined ? undefined : noCache + (cacheRead ?? 0) + (cacheWrite ?? 0);
  const unified = isAnswer(result) ? (REASONS[stopReason ?? ""] ?? "other") : "error";
  return {
    finishReason: { unified, raw: stopReason ?? undefined },
    usage: {
      inputTokens: { total, noCache, cacheRead, cacheWrite },
      outputTokens: { total: output, text: output && output - (reasoning ?? 0), reasoning },
    },
    providerMetadata: {
      fairlead: { runId, model, vendor, totalCostUsd, servedByFallback, attempts: attempts.length },
    },
  };
}

export function responseOf({ id, reportedModel, model }: RunResult) {
  return { id, modelId: reportedModel ?? model ?? undefined };
}

export function warningsOf({ dropped, warnings }: RunResult): SharedV4Warning[] {
  return [
    ...dropped.map((feature) => ({ type: "unsupported" as const, feature })),
    ...warnings.map((message) => ({ type: "other" as const, message })),
  ];
}
