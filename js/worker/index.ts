// `fairlead/worker`: the gateway, prebuilt for Cloudflare Workers and workerd.

import type { Catalog } from "../types/requests.ts";
import { State } from "./state.ts";
import { Upload } from "./upload.ts";
import { Gateway } from "./wasm.ts";
import { type Assets, workbenchFile } from "./workbench.ts";

export interface GatewayWorker {
  /** `env` holds the keys, the `FAIRLEAD_STATE` namespace and, for the workbench, `ASSETS`. */
  fetch(
    request: Request,
    env: object,
    context: { waitUntil(work: Promise<unknown>): void },
  ): Promise<Response>;
}

/** Keeps budgets, issued keys, rate limits and records. Export it, and bind it as `FAIRLEAD_STATE`. */
export const FairleadState: new (state: object, env: object) => object = State;

/** The Worker's default export. Takes a catalog or its JSON text, and throws if the catalog is wrong. */
export function createGateway(catalog: Catalog | string): GatewayWorker {
  const gateway = new Gateway(typeof catalog === "string" ? catalog : JSON.stringify(catalog));
  const answer: GatewayWorker["fetch"] = (request, env, context) =>
    new Promise((resolve) => {
      const upload = new Upload(request);
      const respond = (response: Response) =>
        resolve(response.ok ? response : upload.discardRest().then(() => response));
      context.waitUntil(new Promise((done) => gateway.answer(upload.request, env, respond, done)));
    });
  return {
    fetch(request, env: { ASSETS?: Assets }, context) {
      if (!env.ASSETS || (request.method !== "GET" && request.method !== "HEAD"))
        return answer(request, env, context);
      return workbenchFile(env.ASSETS, request.url).then((file) => file ?? answer(request, env, context));
    },
  };
}
