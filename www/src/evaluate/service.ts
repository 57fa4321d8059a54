import { wrap } from "comlink";
import { wholeCatalog } from "../connections/catalog.ts";
import { GATEWAY, presentKeys } from "../connections/keys.ts";
import { asEnvironment, type Places } from "../connections/places.ts";
import { numberOf } from "../ui/format.ts";
import type { Job, service as Service } from "./engine.worker.ts";
import { baseName, fromSuite, type Workspace } from "./workspace.ts";

const worker = new Worker(new URL("./engine.worker.ts", import.meta.url), { type: "module" });
const remote = wrap<typeof Service>(worker);
const broken = new Promise<never>((_, reject) => {
  worker.onerror = () => reject(new Error("The evaluation engine could not be loaded. Reload the page."));
});

/** Calls the worker. One that never loaded would otherwise leave its callers waiting for ever. */
export const ask = <Answer>(question: (service: typeof remote) => Promise<Answer>) =>
  Promise.race([question(remote), broken]);

export function jobOf(workspace: Workspace, places: Places, keys: Record<string, string>): Job {
  const { files, suite, cases, throughGateway } = workspace;
  return {
    engine: { catalog: wholeCatalog(places), env: asEnvironment(keys) },
    options: {
      suite: files[suite] ?? "",
      name: baseName(suite),
      files: Object.fromEntries(
        Object.entries(files).map(([path, content]) => [fromSuite(suite, path), content]),
      ),
      tests: cases ? [fromSuite(suite, cases)] : undefined,
      repeat: numberOf(workspace.repeat),
      concurrency: numberOf(workspace.concurrency),
      maxCostUsd: numberOf(workspace.maxCostUsd),
      apiKeys: presentKeys(keys),
      gateway: throughGateway ? { url: places.gatewayUrl, key: keys[GATEWAY] ?? "" } : undefined,
    },
  };
}
