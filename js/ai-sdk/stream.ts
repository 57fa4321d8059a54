// A run's events as the AI SDK's stream parts.

import type { SharedV4Warning, LanguageModelV4StreamPart as StreamPart } from "@ai-sdk/provider";
import type { RunResult, RunStream, StreamEvent } from "../types/results.ts";
import { contentOf, endingOf, errorOf, isAnswer, responseOf } from "./reply.ts";

/** Rejects if the run fails before its first content, as a provider's own `doStream` does. */
export async function streamOf(
  run: RunStream,
  warnings: SharedV4Warning[],
  signal: AbortSignal | undefined,
): Promise<ReadableStream<StreamPart>> {
  const events = run[Symbol.asyncIterator]();
  let next = await events.next();
  if (next.value?.type === "error" && !isAnswer(await run.result)) throw errorOf(await run.result, signal);

  const translation = new Translation();
  return new ReadableStream<StreamPart>({
    start: (controller) => controller.enqueue({ type: "stream-start", warnings }),
    async pull(controller) {
      let parts: StreamPart[] = [];
      while (parts.length === 0 && !next.done) {
        parts = translation.read(next.value);
        for (const part of parts) controller.enqueue(part);
        next = await events.next();
      }
      if (!next.done) return;
      const result = await run.result;
      if (result.status === "cancelled" && signal?.aborted) throw signal.reason;
      for (const part of translation.finish(result)) controller.enqueue(part);
      controller.close();
    },
    cancel: () => run.cancel(),
  });
}

class Translation {
  #block: { type: "text" | "reasoning"; id: string } | undefined;
  #blocks = 0;
  readonly #toolInputs = new Set<string>();

  read(event: StreamEvent): StreamPart[] {
    if (event.type === "text" || event.type === "reasoning") {
      const parts: StreamPart[] = [];
      if (this.#block?.type !== event.type) {
        parts.push(...this.#endBlock());
        this.#block = { type: event.type, id: String(this.#blocks++) };
        parts.push({ type: `${event.type}-start`, id: this.#block.id });
      }
      return [...parts, { type: `${event.type}-delta`, id: this.#block.id, delta: event.text }];
    }
    if (event.type !== "tool_call_delta") return [];
    const { id, name: toolName, text: delta } = event;
    const opening: StreamPart[] = this.#toolInputs.has(id)
      ? []
      : [...this.#endBlock(), { type: "tool-input-start", id, toolName }];
    this.#toolInputs.add(id);
    return [...opening, { type: "tool-input-delta", id, delta }];
  }

  /** Tool calls and signatures come from the result, where they are whole. */
  finish(result: RunResult): StreamPart[] {
    const content = contentOf(result, false);
    const lastBlock = content.findLast(({ type }) => type === this.#block?.type);
    return [
      ...this.#endBlock().map((end) => ({ ...end, providerMetadata: lastBlock?.providerMetadata })),
      ...[...this.#toolInputs].map((id) => ({ type: "tool-input-end" as const, id })),
      ...content.filter((part) => part.type === "tool-call" || part.type === "file"),
      { type: "response-metadata", ...responseOf(result) },
      ...(isAnswer(result) ? [] : [{ type: "error" as const, error: errorOf(result, undefined) }]),
      { type: "finish", ...endingOf(result) },
    ];
  }

  #endBlock(): { type: "text-end" | "reasoning-end"; id: string }[] {
    const block = this.#block;
    this.#block = undefined;
    return block ? [{ type: `${block.type}-end`, id: block.id }] : [];
  }
}
