// The gateway's model routes, in process, behaving as `fetch` does.

import { Body } from "../host/body.ts";
import { Reply } from "../host/reply.ts";
import type { Session } from "./session.ts";

/** A bare path needs some origin to be a URL. Nothing is ever sent there. */
const ORIGIN = "http://fairlead.invalid";

export async function fetchFrom(
  session: Session,
  input: string | URL | Request,
  init?: RequestInit,
): Promise<Response> {
  const target = typeof input === "string" ? new URL(input, ORIGIN) : input;
  const request = new Request(target, { ...init, signal: null });
  const signal = init?.signal ?? (input instanceof Request ? input.signal : undefined);
  signal?.throwIfAborted();

  const { inbox } = session;
  let port = 0;
  const cancel = () => inbox.tell(port, 0, undefined);
  const body = new Body(inbox, request);
  const reply = new Reply(inbox, cancel);
  const abort = () => {
    reply.fail(signal?.reason);
    cancel();
  };
  signal?.addEventListener("abort", abort);
  session
    .supervised<void>((core, ended) => {
      port = core.fetch(request.method, request.url, body, session.bridge, reply, ended);
    })
    .catch((error: unknown) => reply.fail(error))
    .finally(() => {
      signal?.removeEventListener("abort", abort);
      body.close();
    });
  return reply.response;
}
