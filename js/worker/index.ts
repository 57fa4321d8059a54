// `fairlead/worker`: the gateway, prebuilt for Cloudflare Workers and workerd.

import type { Catalog } from "../types/requests.ts";
import { answer, loadGateway } from "./answer.ts";
import { State } from "./state.ts";
import { type Assets, workbenchFile } from "./workbench.ts";

export interface GatewayWorker {
  /** `env` holds the keys, the `FAIRLEAD_STATE` namespace and, for the workbench, `ASSETS`. */
  fetch(
    request: Request,
    env: object,
    context: { waitUntil(work: Promise<unknown>): void },
  ): Promise<Response>;
  /**
   * Gives this isolate's new requests another catalog, and `env` in place of their own. Those in flight
   * finish as they began. Throws, and changes nothing, if the catalog is wrong.
   */
  reload(catalog: Catalog | string, env?: object): void;
}

/** Keeps budgets, issued keys, rate limits and records. Export it, and bind it as `FAIRLEAD_STATE`. */
export const FairleadState: new (state: object, env: object) => object = State;

export { drain, isIdle } from "./drain.ts";

/** The Worker's default export. Takes a catalog or its JSON text, and throws if the catalog is wrong. */
export function createGateway(catalog: Catalog | string): GatewayWorker {
  const gateway = loadGateway(textOf(catalog));
  let reloadedEnv: object | undefined;
  return {
    fetch(request, env: { ASSETS?: Assets }, context) {
      const { method } = request;
      if (!env.ASSETS || (method !== "GET" && method !== "HEAD"))
        return answer(gateway, request, reloadedEnv ?? env, context);
      return workbenchFile(env.ASSETS, request.url).then(
        (file) => file ?? answer(gateway, request, reloadedEnv ?? env, context),
      );
    },
    reload(catalog, env) {
      gateway.reload(textOf(catalog));
      reloadedEnv = env;
    },
  };
}

function textOf(catalog: Catalog | string): string {
  return typeof catalog === "string" ? catalog : JSON.stringify(catalog);
}
