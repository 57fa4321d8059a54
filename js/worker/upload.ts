// The runtime closes a connection whose request was left unread, and a client that is still uploading then
// sees a broken pipe instead of its 401, 413 or 503. So a refusal waits while the rest is read to nowhere.

const MOST_BYTES = 64 * 2 ** 20;
const MOST_MS = 10_000;
const SILENCE_MS = 500;

type Reader = ReadableStreamDefaultReader<Uint8Array>;

export class Upload {
  /** What the gateway is to read. */
  readonly request: Request;
  readonly #reader: Reader | undefined;

  constructor(request: Request) {
    this.request = request;
    if (request.headers.has("content-length") || !request.body) return;
    // The gateway cancels a body of unknown length once it is too long, so it gets a stand-in.
    const reader = request.body.getReader();
    const pull = async (body: ReadableStreamDefaultController) => {
      const { done, value } = await reader.read();
      if (done) body.close();
      else body.enqueue(value);
    };
    const body = new ReadableStream({ pull }, { highWaterMark: 0 });
    this.request = new Request(request, { body, signal: request.signal });
    this.#reader = reader;
  }

  /** Resolves when the body has ended, has paused or has taken too much. */
  async discardRest(): Promise<void> {
    const reader = this.#reader ?? (this.request.bodyUsed ? undefined : this.request.body?.getReader());
    const deadline = Date.now() + MOST_MS;
    for (let bytes = 0; reader && bytes <= MOST_BYTES && Date.now() < deadline; ) {
      const chunk = await nextChunk(reader);
      if (!chunk) return;
      bytes += chunk.length;
    }
  }
}

function nextChunk(reader: Reader): Promise<Uint8Array | undefined> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, SILENCE_MS);
    const read = reader.read().catch(() => undefined);
    read.then((result) => resolve(result?.value)).finally(() => clearTimeout(timer));
  });
}
