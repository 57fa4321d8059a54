// Node's `fetch` spends several times as much CPU on web streams and objects as on HTTP. So calls go
// straight to the dispatcher that it uses itself, with whatever proxy or agent the program has given that.

import type { Reader } from "./body.ts";
import { type Answer, type Transport, throughFetch, throughOwnFetch } from "./call.ts";
import type { Head } from "./head.ts";

/** Every version of undici keeps a dispatcher here that takes a handler of the shape below. */
const DISPATCHER = Symbol.for("undici.globalDispatcher.1");
/** The socket is not read while this much waits. */
const BACKLOG_BYTES = 256 * 1024;
const MOST_CODINGS = 5;
/** The `DecompressionStream` format of each content coding. */
const FORMATS = new Map(
  Object.entries({ gzip: "gzip", "x-gzip": "gzip", deflate: "deflate", br: "brotli", zstd: "zstd" }),
);

interface Dispatcher {
  dispatch(options: object, handler: Exchange): void;
}

const IN_NODE =
  globalThis.process?.versions?.undici !== undefined && !("Bun" in globalThis || "Deno" in globalThis);
const throughGlobalFetch = throughOwnFetch((url, init) => fetch(url, init));
let nodesFetch: unknown;

/** A program that has replaced the global `fetch`, to mock or to trace it, still sees every call. */
export const usualTransport: Transport = (head, body) => {
  if (!IN_NODE) return throughFetch(head, body);
  const [, headers] = head;
  // A vendor's own `accept-encoding` may ask for a coding that only `fetch` can read.
  const isDirect = isNodesOwn(fetch) && !headers["accept-encoding"];
  const dispatcher = isDirect && (globalThis as Record<symbol, Dispatcher | undefined>)[DISPATCHER];
  return dispatcher ? new Exchange(dispatcher, head, body) : throughGlobalFetch(head, body);
};

/**
 * Node offers no way to ask whether `fetch` has been replaced, so this looks at its source text. If a later
 * Node words that differently, calls go through `fetch`, which is slower and otherwise the same.
 */
function isNodesOwn(candidate: typeof fetch): boolean {
  // Naming `Headers` loads undici, which sets up the dispatcher.
  if (candidate !== nodesFetch && /lazyUndici|internal\/deps\/undici/.test(`${candidate}`) && Headers)
    nodesFetch = candidate;
  return candidate === nodesFetch;
}

/** One call, as undici's handler and as the reader of its body. */
class Exchange implements Reader {
  readonly answer: Promise<Answer>;
  #answered!: (answer: Answer) => void;
  #refused!: (error: unknown) => void;
  #disconnect: (() => void) | undefined;
  #resume: (() => void) | undefined;
  #wake: (() => void) | undefined;
  #chunks: Uint8Array[] = [];
  #bytes = 0;
  #end: { error?: unknown } | undefined;

  constructor(dispatcher: Dispatcher, [url, headers, method]: Head, body: Uint8Array) {
    this.answer = new Promise((resolve, reject) => {
      this.#answered = resolve;
      this.#refused = reject;
      const { origin, pathname, search } = new URL(url);
      const options = {
        origin,
        path: pathname + search,
        method,
        headers: { "user-agent": "fairlead", "accept-encoding": "identity", ...headers },
        body: body.length > 0 ? globalThis.Buffer.from(body) : null,
        // The engine keeps its own time limits, which may be longer than undici's five minutes.
        headersTimeout: 0,
        bodyTimeout: 0,
        maxRedirections: 0,
      };
      dispatcher.dispatch(options, this);
    });
  }

  abort(): void {
    if (this.#end) return;
    this.onError(new Error("the call was aborted"));
    this.#disconnect?.();
  }

  /** undici calls `onConnect` just before it writes the request. */
  mayHaveBeenSent(): boolean {
    return this.#disconnect !== undefined;
  }

  /** Everything that has arrived. What follows an `await` here runs in the reader's async context. */
  async read(): ReturnType<Reader["read"]> {
    if (this.#bytes === 0 && !this.#end) await new Promise<void>((wake) => (this.#wake = wake));
    const chunks = this.#chunks;
    if (chunks.length === 0 && this.#end?.error) throw this.#end.error;
    if (chunks.length === 0) return { done: true };
    const isPaused = this.#bytes >= BACKLOG_BYTES;
    this.#chunks = [];
    this.#bytes = 0;
    if (isPaused && !this.#end) this.#resume?.();
    return { done: false, value: chunks.length === 1 ? chunks[0] : globalThis.Buffer.concat(chunks) };
  }

  async cancel(): Promise<void> {
    this.abort();
  }

  onConnect(disconnect: () => void): void {
    if (this.#end) disconnect();
    else this.#disconnect = disconnect;
  }

  onHeaders(status: number, fields: (Buffer | string)[], resume: () => void): boolean {
    if (status < 200) return true;
    this.#resume = resume;
    const get = (name: string) => {
      const isNamed = (field: Buffer | string, at: number) =>
        at % 2 === 0 && field.length === name.length && `${field}`.toLowerCase() === name;
      const at = fields.findIndex(isNamed);
      return at < 0 ? null : `${fields[at + 1]}`;
    };
    const encoding = get("content-encoding");
    const getReader = () => (encoding ? this.#decompressed(encoding) : this);
    this.#answered({ status, headers: { get }, body: { getReader } });
    return true;
  }

  onData(chunk: Uint8Array): boolean {
    if (chunk.length === 0) return true;
    this.#chunks.push(chunk);
    this.#bytes += chunk.length;
    this.#wake?.();
    return this.#bytes < BACKLOG_BYTES;
  }

  onComplete(): void {
    this.#end ??= {};
    this.#wake?.();
  }

  onError(error: unknown): void {
    this.#end ??= { error };
    this.#refused(error);
    this.#wake?.();
  }

  /** For a server that compresses unasked. A label that is no coding, such as `utf-8`, is passed over. */
  #decompressed(encoding: string): Reader {
    const pull = async (controller: ReadableStreamDefaultController) => {
      const { done, value } = await this.read();
      if (done) controller.close();
      else controller.enqueue(value);
    };
    const formats = encoding.split(",").flatMap((coding) => FORMATS.get(coding.trim().toLowerCase()) ?? []);
    if (formats.length > MOST_CODINGS) throw new Error(`it is compressed ${formats.length} times over`);
    const undo = (stream: ReadableStream, format: string) =>
      stream.pipeThrough(new DecompressionStream(format as CompressionFormat));
    return formats.reduceRight(undo, new ReadableStream({ pull })).getReader();
  }
}
