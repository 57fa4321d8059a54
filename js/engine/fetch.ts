// The gateway's model routes, in process, behaving as `fetch` does.

import type { Session } from "./session.ts";

/** A bare path needs some origin to be a URL. Nothing is ever sent there. */
const ORIGIN = "http://fairlead.invalid";

export function fetchFrom(
  session: Session,
  input: string | URL | Request,
  init?: RequestInit,
): Promise<Response> {
  return new Promise((resolve, reject) => {
    const target = typeof input === "string" ? new URL(input, ORIGIN) : input;
    const request = new Request(target, { ...init, signal: null });
    const signal = init?.signal ?? (input instanceof Request ? input.signal : undefined);
    signal?.throwIfAborted();

    let body: ReadableStreamDefaultController | undefined;
    let cancel: unknown;
    const fail = (reason: unknown) => {
      reject(reason);
      body?.error(reason);
    };
    const abort = () => {
      fail(signal?.reason);
      if (typeof cancel === "function") cancel();
    };
    const respond = (response: Response, controller: typeof body) => {
      body = controller;
      resolve(response);
    };
    signal?.addEventListener("abort", abort);
    session
      .supervised<void>((core, ended) => {
        cancel = core.fetch(request, session.bridge, respond, ended);
      })
      .catch(fail)
      .finally(() => signal?.removeEventListener("abort", abort));
  });
}
