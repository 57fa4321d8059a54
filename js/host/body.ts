// The headers and body of a `Request` or `Response`, as src/web/body.rs reads them.

import { IN_WORKERD, type Inbox } from "./inbox.ts";

/** workerd's default reader wakes JavaScript for every few kilobytes, so there a reader is given a buffer. */
const BUFFER_BYTES = 16 * 1024;
/** A body that fills its buffer gets a larger one. Only a few do at a time, so that memory stays bounded. */
const LARGE_BUFFER_BYTES = 128 * 1024;
let largeBuffersLeft = 8;

export interface Reader {
  read(into?: Uint8Array): Promise<{ done: boolean; value?: Uint8Array }>;
  cancel(): Promise<void>;
  releaseLock?(): void;
}

export interface Message {
  headers: Pick<Headers, "get">;
  body: { getReader(options?: { mode: "byob" }): Reader } | null;
  arrayBuffer?(): Promise<ArrayBuffer>;
}

export class Body {
  hasEnded = false;
  readonly #inbox: Inbox;
  readonly #message: Message;
  #headers: Message["headers"] | undefined;
  #reader: Reader | undefined;
  #buffer: Uint8Array | undefined;
  #hasLargeBuffer = false;

  constructor(inbox: Inbox, message: Message) {
    this.#inbox = inbox;
    this.#message = message;
  }

  header(name: string): string | null {
    this.#headers ??= this.#message.headers;
    return this.#headers.get(name);
  }

  /**
   * Tells `port` the next chunk and its length, which may be zero. False means that none is left. A body
   * whose headers promise at most `wholeBytes` comes as one chunk.
   */
  read(port: number, wholeBytes: number): boolean {
    if (this.hasEnded) return false;
    const fail = (error: unknown) => this.#inbox.fail(port, error);
    if (!this.#reader && this.#isWithin(wholeBytes) && this.#message.arrayBuffer) {
      this.#message.arrayBuffer().then((buffer) => this.#pass(port, new Uint8Array(buffer), true), fail);
      return true;
    }
    this.#reader ??= this.#open();
    this.#reader?.read(this.#buffer).then(({ done, value }) => this.#pass(port, value, done), fail);
    this.hasEnded = !this.#reader;
    return !this.hasEnded;
  }

  /** Cancels what is left of the body. */
  close(): void {
    this.#returnBuffer();
    // Cancelling a stream that has already failed rejects, which is of no interest here.
    if (!this.hasEnded) this.#reader?.cancel().catch(() => {});
  }

  /** Leaves the rest of the body to another reader. workerd refuses while a read is waiting. */
  release(): boolean {
    this.#returnBuffer();
    try {
      this.#reader?.releaseLock?.();
      return true;
    } catch {
      return false;
    }
  }

  /** Elsewhere than in workerd, `arrayBuffer` costs more than a reader. */
  #isWithin(bytes: number): boolean {
    if (!IN_WORKERD || bytes === 0) return false;
    return Number(this.header("content-length") ?? Infinity) <= bytes && !this.header("content-encoding");
  }

  #open(): Reader | undefined {
    const { body } = this.#message;
    if (!IN_WORKERD || !body) return body?.getReader();
    try {
      const reader = body.getReader({ mode: "byob" });
      this.#buffer = new Uint8Array(BUFFER_BYTES);
      return reader;
    } catch {
      // A stream that a script has made may not fill buffers.
      return body.getReader();
    }
  }

  #pass(port: number, chunk: Uint8Array | undefined, isLast: boolean): void {
    this.hasEnded = isLast;
    if (isLast) this.#returnBuffer();
    else if (this.#buffer && chunk) this.#buffer = this.#bufferAfter(chunk);
    if (isLast || ArrayBuffer.isView(chunk)) this.#inbox.tell(port, chunk?.length ?? 0, chunk);
    else this.#inbox.fail(port, "the body's chunks are not bytes");
  }

  #bufferAfter(chunk: Uint8Array): Uint8Array {
    // A read detaches the buffer, and returns its memory in another.
    if (this.#hasLargeBuffer || chunk.length < BUFFER_BYTES || largeBuffersLeft === 0)
      return new Uint8Array(chunk.buffer);
    this.#hasLargeBuffer = true;
    largeBuffersLeft--;
    return new Uint8Array(LARGE_BUFFER_BYTES);
  }

  #returnBuffer(): void {
    if (this.#hasLargeBuffer) largeBuffersLeft++;
    this.#hasLargeBuffer = false;
    this.#buffer = undefined;
  }
}
