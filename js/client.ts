// The other end of `stream.toResponse()`. It loads no wasm.

import { partialValues } from "./partial.ts";
import type { SentEvent } from "./response/own.ts";
import type { ResponseEvent } from "./types/response.ts";

export type { PublicError, ResponseEvent } from "./types/response.ts";

/**
 * A response's events, of which the last is `finish`, `pause` or `error`. A failed request or a broken
 * connection is an `error` too, so this never throws. Leaving the loop cancels the run.
 *
 * @example
 * for await (const event of readStream(fetch("/chat", { method: "POST", body })))
 *   if (event.type === "text") output.append(event.text);
 */
export async function* readStream<Value = unknown>(
  response: Response | PromiseLike<Response>,
): AsyncGenerator<ResponseEvent<Value>, void> {
  let nextPartial = partialValues();
  let message = "The connection closed before the answer was complete.";
  try {
    const { ok, status, body } = await response;
    if (!ok) message = `The server answered with status ${status}.`;
    if (!ok || !body) await body?.cancel();
    for await (const line of ok && body ? linesOf(body) : []) {
      if (!line.startsWith("data:")) continue;
      const event = JSON.parse(line.slice("data:".length)) as SentEvent;
      if (event.type === "edits") {
        const value = nextPartial(event.edits);
        if (value !== undefined) yield { type: "partial", value } as ResponseEvent<Value>;
        continue;
      }
      if (event.type === "step" || event.type === "restart") nextPartial = partialValues();
      yield event as ResponseEvent<Value>;
      if (event.type === "finish" || event.type === "pause" || event.type === "error") return;
    }
  } catch (error) {
    if ((error as Partial<Error> | undefined)?.name === "AbortError") {
      yield { type: "error", error: { class: "cancelled", message: "The request was cancelled." } };
      return;
    }
  }
  yield { type: "error", error: { class: "network", message } };
}

async function* linesOf(body: ReadableStream<Uint8Array>): AsyncGenerator<string> {
  // Safari cannot iterate a stream.
  const reader = body.getReader();
  const decoder = new TextDecoder();
  let unfinished = "";
  try {
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      const lines = decoder.decode(chunk.value, { stream: true }).split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() as string;
      yield* lines;
    }
  } finally {
    // It rejects if the connection has already broken.
    reader.cancel().catch(() => {});
  }
}
