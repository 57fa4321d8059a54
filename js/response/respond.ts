// A streamed run as a `Response` of server-sent events.

import type { EngineEvent } from "../generated/types.ts";
import type { PausableResult, ResponseOptions } from "../types/results.ts";
import { UiMessageFormat } from "./ai-sdk.ts";
import { type Format, publicError, UNKNOWN } from "./format.ts";
import { ownFormat } from "./own.ts";

/** Proxies close a silent connection, and a model may think or a tool may work for minutes. */
const KEEP_ALIVE_MS = 15_000;
const KEEP_ALIVE = ":\n\n";

const HEADERS = {
  "content-type": "text/event-stream",
  "cache-control": "no-cache, no-transform",
  "x-accel-buffering": "no",
};

interface Run {
  /** Nothing once the events have ended. */
  next(): Promise<EngineEvent | undefined>;
  result: Promise<PausableResult>;
  cancel(): void;
}

export function respond(run: Run, options: ResponseOptions = {}): Response {
  try {
    const format = formatNamed(options.format ?? "fairlead");
    const headers = new Headers({ ...HEADERS, ...format.headers });
    for (const [name, value] of new Headers(options.headers)) {
      if (name === "set-cookie") headers.append(name, value);
      else headers.set(name, value);
    }
    return new Response(bodyOf(run, format), { headers });
  } catch (error) {
    run.cancel();
    throw error;
  }
}

function formatNamed(name: string): Format {
  if (name === "fairlead") return ownFormat;
  if (name === "ai-sdk") return new UiMessageFormat();
  throw new TypeError(`toResponse has no format \`${name}\`; it has fairlead and ai-sdk`);
}

function bodyOf(run: Run, format: Format): ReadableStream<Uint8Array> {
  const encoder = new TextEncoder();
  let keepAlive: ReturnType<typeof setInterval> | undefined;
  let isCancelled = false;
  return new ReadableStream({
    // Something at once, since servers hold back the headers until the body begins.
    start: (controller) => controller.enqueue(encoder.encode(KEEP_ALIVE + framed(format.start()))),
    async pull(controller) {
      keepAlive = setInterval(() => controller.enqueue(encoder.encode(KEEP_ALIVE)), KEEP_ALIVE_MS);
      const { text, isLast } = await nextText(run, format).finally(() => clearInterval(keepAlive));
      if (isCancelled) return;
      controller.enqueue(encoder.encode(text));
      if (isLast) controller.close();
    },
    cancel() {
      isCancelled = true;
      clearInterval(keepAlive);
      run.cancel();
    },
  });
}

async function nextText(run: Run, format: Format): Promise<{ text: string; isLast: boolean }> {
  for (let event = await run.next(); event; event = await run.next()) {
    const text = framed(format.event(event));
    if (text) return { text, isLast: false };
  }
  return { text: ending(await run.result, format) + format.trailer, isLast: true };
}

function ending(result: PausableResult, format: Format): string {
  if (!result.success) return framed(format.error(publicError(result.error)));
  try {
    return framed(format.end(result));
  } catch {
    // A schema's transform made a value that JSON cannot carry.
    return framed(format.error(UNKNOWN));
  }
}

function framed(messages: object[]): string {
  return messages.map((message) => `data: ${JSON.stringify(message)}\n\n`).join("");
}
