// Makes the `Response` that src/web/exchange.rs writes.

import { readHead } from "./head.ts";
import type { Inbox } from "./inbox.ts";

function initOf(head: string): ResponseInit {
  const [status, headers] = readHead(head);
  return { status: Number(status), headers };
}

export class Reply {
  readonly response: Promise<Response>;
  readonly #inbox: Inbox;
  readonly #cancel: () => void;
  #respond!: (response: Response) => void;
  #reject!: (reason: unknown) => void;
  #stream: ReadableStreamDefaultController | undefined;
  /** Set while the client is behind. */
  #waiting: number | undefined;

  /** `cancel` is called when the client stops reading a stream. */
  constructor(inbox: Inbox, cancel: () => void) {
    this.#inbox = inbox;
    this.#cancel = cancel;
    this.response = new Promise((resolve, reject) => {
      this.#respond = resolve;
      this.#reject = reject;
    });
  }

  whole(head: string, body: Uint8Array<ArrayBuffer>): void {
    this.#respond(new Response(body.length > 0 ? body : null, initOf(head)));
  }

  open(head: string): void {
    const body = new ReadableStream({
      start: (stream) => {
        this.#stream = stream;
      },
      pull: () => {
        const port = this.#waiting;
        this.#waiting = undefined;
        if (port !== undefined) this.#inbox.tell(port, 0, undefined);
      },
      cancel: this.#cancel,
    });
    this.#respond(new Response(body, initOf(head)));
  }

  /** True means that the client is behind, and that `port` will be told when it has caught up. */
  write(chunk: Uint8Array, port: number): boolean {
    this.#stream?.enqueue(chunk.slice());
    const isBehind = (this.#stream?.desiredSize ?? 1) <= 0;
    if (isBehind) this.#waiting = port;
    return isBehind;
  }

  close(): void {
    this.#stream?.close();
  }

  /** Rejects the response or, if it has begun, breaks off its stream. */
  fail(reason: unknown): void {
    this.#reject(reason);
    this.#stream?.error(reason);
  }
}
