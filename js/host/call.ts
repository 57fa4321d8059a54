// One HTTP call to a provider, as src/web/fetch.rs makes it.

import { Body, type Message } from "./body.ts";
import { failedToConnect } from "./connection.ts";
import type { Head } from "./head.ts";
import { type Abortable, IN_WORKERD, type Inbox } from "./inbox.ts";

/** Copying a body of up to this size once more costs less than making a `Request`. */
const CHEAP_COPY_BYTES = 32 * 1024;

export type Answer = Message & { status: number };

export interface Sending {
  answer: Promise<Answer>;
  /** Closes the connection. */
  abort(): void;
  /** Whether the server may have seen the request, given the error that `answer` was rejected with. */
  mayHaveBeenSent(error: unknown): boolean;
}

/** `body` is wasm's memory, lent until this returns. No redirect is followed. */
export type Transport = (head: Head, body: Uint8Array<ArrayBuffer>) => Sending;

export class Call {
  /** False once the call is known to have failed before it reached the server. */
  mayHaveBeenSent = true;
  readonly #sending: Sending;
  readonly #open: Set<Abortable> | undefined;
  #body: Body | undefined;

  /** Tells `port` the answer's status. The call stays in `open` until it is aborted, as every call is. */
  constructor(inbox: Inbox, port: number, sending: Sending, open?: Set<Abortable>) {
    this.#sending = sending;
    this.#open = open;
    open?.add(this);
    sending.answer.then(
      (answer) => {
        if (typeof answer?.status !== "number") return inbox.fail(port, "`fetch` did not return a Response");
        this.#body = new Body(inbox, answer);
        inbox.tell(port, answer.status, undefined);
      },
      (error: unknown) => {
        this.mayHaveBeenSent = sending.mayHaveBeenSent(error);
        inbox.fail(port, error);
      },
    );
  }

  header(name: string): string | null | undefined {
    return this.#body?.header(name);
  }

  read(port: number, wholeBytes: number): boolean {
    return this.#body?.read(port, wholeBytes) ?? false;
  }

  /** Closes the connection, unless the answer was read to its end. */
  abort(): void {
    this.#open?.delete(this);
    if (this.#body?.hasEnded) return;
    this.#sending.abort();
    this.#body?.close();
  }
}

export const throughFetch: Transport = ([url, headers, method], bytes) =>
  sending((signal) => {
    const init = { method, headers, redirect: "manual", signal } as RequestInit;
    // `fetch` itself is never lent wasm's memory, since a wrapper around it might read the body later.
    if (IN_WORKERD && bytes.length > CHEAP_COPY_BYTES)
      return fetch(new Request(url, { ...init, body: bytes }));
    if (bytes.length > 0) init.body = bytes.slice();
    return fetch(url, init);
  });

/** Wrappers and test doubles expect a JSON body as a string, as every SDK sends it. */
export function throughOwnFetch(own: (url: string, init: RequestInit) => unknown): Transport {
  return ([url, headers, method], bytes) =>
    sending(async (signal) => {
      const isJson = headers["content-type"] === "application/json";
      const body = isJson ? new TextDecoder().decode(bytes) : bytes.slice();
      return own(url, {
        method,
        headers,
        redirect: "manual",
        signal,
        ...(body.length > 0 && { body }),
      });
    });
}

function sending(start: (signal: AbortSignal) => Promise<unknown>): Sending {
  const controller = new AbortController();
  const startedAt = Date.now();
  return {
    answer: start(controller.signal) as Promise<Answer>,
    abort: () => controller.abort(),
    mayHaveBeenSent: (error) => !failedToConnect(error, Date.now() - startedAt),
  };
}
