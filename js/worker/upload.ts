// The runtime closes a connection whose request was left unread, and a client that is still uploading then
// sees a broken pipe instead of its 401, 413 or 503.

const MOST_BYTES = 64 * 2 ** 20;
const MOST_MS = 10_000;
const SILENCE_MS = 500;

/** Reads a refused request's body to nowhere, until it ends, pauses or has taken too much. */
export async function discardUpload(request: Request): Promise<void> {
  if (!request.body || request.body.locked) return;
  const reader = request.body.getReader();
  const deadline = Date.now() + MOST_MS;
  for (let bytes = 0; bytes <= MOST_BYTES && Date.now() < deadline; ) {
    const chunk = await new Promise<Uint8Array | undefined>((resolve) => {
      const timer = setTimeout(resolve, SILENCE_MS);
      const read = reader.read().catch(() => undefined);
      read.then((result) => resolve(result?.value)).finally(() => clearTimeout(timer));
    });
    if (!chunk) return;
    bytes += chunk.length;
  }
}
