// One request's way through wasm, and what becomes of it after a trap.

import { Body } from "../host/body.ts";
import { Call, throughFetch } from "../host/call.ts";
import { readHead } from "../host/head.ts";
import type { Abortable } from "../host/inbox.ts";
import { Reply } from "../host/reply.ts";
import { discardRest } from "./upload.ts";
import { perInstance } from "./wasm.ts";

/** In a shape that clients of every protocol read. */
const CRASHED = {
  type: "error",
  error: { type: "api_error", code: "engine_crashed", message: "the gateway crashed; try again" },
};

/** Requests that are being answered, settled or saved. */
export let unfinished = 0;

/** Throws if the catalog is wrong. */
export function loadGateway(catalog: string) {
  const gateway = perInstance(({ exports }) => {
    // A call needs no closing after a trap, since it ends with its request.
    const send = (head: string, body: Uint8Array<ArrayBuffer>, port: number) =>
      new Call(exports, port, throughFetch(readHead(head), body));
    return new exports.Gateway(catalog, { send });
  });
  gateway.get();
  return gateway;
}

export function answer(
  gateway: ReturnType<typeof loadGateway>,
  request: Request,
  env: object,
  context: { waitUntil(work: Promise<unknown>): void },
): Promise<Response> {
  const { instance, value } = gateway.get();
  const { exports, open } = instance;
  let port = 0;
  const [body, reply] = [
    new Body(exports, request),
    new Reply(exports, () => exports.tell(port, 0, undefined)),
  ];

  // A trap comes in another request, which may touch nothing of this one but a promise.
  let work: Abortable;
  const ended = new Promise<Error | undefined>((end) => {
    work = { abort: end };
    open.add(work);
    port = value.answer(request.method, request.url, body, env, reply, end);
  });
  const finish = (trap: Error | undefined) => {
    unfinished--;
    open.delete(work);
    if (trap) reply.fail(trap);
  };
  unfinished++;
  context.waitUntil(ended.then(finish));

  // The runtime keeps a listener until a full collection, so it must not close over the request.
  const [{ signal }, cancel] = [request, exports.tell.bind(undefined, port, 0, undefined)];
  if (signal.aborted) cancel();
  else signal.addEventListener("abort", cancel);
  const refuse = (response: Response) => discardRest(request, body).then(() => response);
  return reply.response.then(
    (response) => (response.ok ? response : refuse(response)),
    () => refuse(Response.json(CRASHED, { status: 500 })),
  );
}
