// The runtime closes a connection whose request was left unread, and a client that is still uploading then
// sees a broken pipe instead of its 401, 413 or 503. So a refusal waits while the rest is read to nowhere.

import type { Body } from "../host/body.ts";

const MOST_BYTES = 64 * 2 ** 20;
const MOST_MS = 10_000;
const SILENCE_MS = 500;

/** Resolves when the body has ended, has paused or has taken too much. */
export async function discardRest(request: Request, readSoFar: Body): Promise<void> {
  if (readSoFar.hasEnded || !readSoFar.release() || request.body?.locked) return;
  const reader = request.body?.getReader();
  const deadline = Date.now() + MOST_MS;
  for (let bytes = 0; reader && bytes <= MOST_BYTES && Date.now() < deadline; ) {
    const chunk = await nextChunk(reader);
    if (!chunk) return;
    bytes += chunk.length;
  }
}

function nextChunk(reader: ReadableStreamDefaultReader<Uint8Array>): Promise<Uint8Array | undefined> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, SILENCE_MS);
    const read = reader.read().catch(() => undefined);
    read.then((result) => resolve(result?.value)).finally(() => clearTimeout(timer));
  });
}
