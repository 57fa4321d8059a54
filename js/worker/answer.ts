// One request's way through wasm, and what becomes of it after a trap.

import { Body } from "../host/body.ts";
import { Call, throughFetch } from "../host/call.ts";
import { readHead } from "../host/head.ts";
import { Reply } from "../host/reply.ts";
import { isDraining, unfinished } from "./drain.ts";
import { discardRest } from "./upload.ts";
import { perInstance } from "./wasm.ts";

/** In a shape that clients of every protocol read. */
const CRASHED = {
  type: "error",
  error: { type: "api_error", code: "engine_crashed", message: "the gateway crashed; try again" },
};

function deferred<T>() {
  let resolve!: (value: T) => void;
  const promise = new Promise<T>((resolver) => {
    resolve = resolver;
  });
  return { promise, resolve };
}

/** Throws if the catalog is wrong. */
export function loadGateway(catalog: string) {
  const gateway = perInstance(({ exports }) => {
    // A call needs no closing after a trap, since it ends with its request.
    const send = (head: string, body: Uint8Array<ArrayBuffer>, port: number) =>
      new Call(exports, port, throughFetch(readHead(head), body));
    return new exports.Gateway(catalog, { send });
  });
  gateway.get();
  return {
    get: gateway.get,
    /** Throws if the catalog is wrong. */
    reload(changed: string) {
      gateway.use((running) => running.reload(changed));
      catalog = changed;
    },
  };
}

export function answer(
  gateway: ReturnType<typeof loadGateway>,
  request: Request,
  env: object,
  context: { waitUntil(work: Promise<unknown>): void },
): Promise<Response> {
  const { instance, value } = gateway.get();
  const { exports, open } = instance;
  if (isDraining) value.startDraining();
  let port = 0;
  const body = new Body(exports, request);
  const reply = new Reply(exports, () => exports.tell(port, 0, undefined));

  // A trap or a shutdown comes in another request, which may touch nothing of this one but a promise.
  const ended = deferred<Error | undefined>();
  const stopped = deferred<void>();
  const work = {
    stop: stopped.resolve,
    abort(trap?: Error) {
      open.delete(work);
      unfinished.delete(work);
      ended.resolve(trap);
    },
  };
  open.add(work);
  unfinished.add(work);
  stopped.promise.then(() => value.stop(port));
  context.waitUntil(ended.promise.then((trap) => trap && reply.fail(trap)));
  port = value.answer(request.method, request.url, body, env, reply, work.abort);

  // The runtime keeps a listener until a full collection, so it must not close over the request.
  const cancel = exports.tell.bind(undefined, port, 0, undefined);
  const { signal } = request;
  if (signal.aborted) cancel();
  else signal.addEventListener("abort", cancel);
  const refuse = (response: Response) => discardRest(request, body).then(() => response);
  return reply.response.then(
    (response) => (response.ok ? response : refuse(response)),
    () => refuse(Response.json(CRASHED, { status: 500 })),
  );
}
