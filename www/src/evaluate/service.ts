// The page's side of the worker that evaluates.

import { proxy, type Remote, wrap } from "comlink";
import { pageCatalog } from "../connections/catalog.ts";
import { BROWSER } from "../connections/drivers.ts";
import { GATEWAY, presentKeys } from "../connections/keys.ts";
import { asEnvironment, presetNames, usePlaces } from "../connections/places.ts";
import { numberOf } from "../ui/format.ts";
import { baseName } from "../workspace/files.ts";
import { isCatalogFile, projectFiles, projectFolders } from "../workspace/project.ts";
import type { Job, service as Service } from "./engine.worker.ts";
import { createSandbox } from "./sandbox.ts";
import { fromSuite, type Suite } from "./workspace.ts";

let connection: { service: Remote<typeof Service>; broken: Promise<never> } | undefined;

function connect() {
  const worker = new Worker(new URL("./engine.worker.ts", import.meta.url), { type: "module" });
  const broken = new Promise<never>((_, reject) => {
    worker.onerror = () => {
      worker.terminate();
      connection = undefined;
      reject(new Error("The evaluation engine could not be loaded."));
    };
  });
  return { service: wrap<typeof Service>(worker), broken };
}

/** Calls the worker. If it does not load, its callers are told, and the next one tries again. */
export function ask<Answer>(question: (service: Remote<typeof Service>) => Promise<Answer>) {
  connection ??= connect();
  return Promise.race([question(connection.service), connection.broken]);
}

/** Finds a suite's problems without calling a model. Its scripts and patterns are compiled, and not run. */
export async function check(job: Job) {
  const sandbox = createSandbox();
  return ask((service) => service.check(job, proxy(sandbox.run))).finally(sandbox.close);
}

/** The nearest project around the suite. Without a catalog, `prompts/` is read only for a suite that uses it. */
function projectOf({ files, suite }: Suite): Job["project"] {
  const folder = projectFolders(files).findLast((folder) => suite.startsWith(folder));
  if (folder === undefined) return undefined;
  const own = projectFiles(files, folder);
  if (!Object.keys(own).some(isCatalogFile) && !String(files[suite]).includes("catalog://")) return undefined;
  return { files: own, folder: fromSuite(suite, folder), presets: presetNames };
}

export function jobOf(workspace: Suite, keys: Record<string, string>): Job {
  const { files, suite, cases, grader, throughGateway, reusesAnswers } = workspace;
  // A model in the browser answers one call at a time, and waiting for it would count as its latency.
  const usesBrowser = `${files[suite]} ${grader}`.includes(`${BROWSER}/`);
  return {
    catalog: pageCatalog(),
    env: asEnvironment(keys),
    project: projectOf(workspace),
    reusesAnswers,
    options: {
      suite: files[suite] ?? "",
      name: baseName(suite),
      files: Object.fromEntries(
        Object.entries(files).map(([path, content]) => [fromSuite(suite, path), content]),
      ),
      tests: cases ? [fromSuite(suite, cases)] : undefined,
      grader: grader.trim() || undefined,
      repeat: numberOf(workspace.repeat),
      concurrency: numberOf(workspace.concurrency) ?? (usesBrowser ? 1 : undefined),
      maxCostUsd: numberOf(workspace.maxCostUsd),
      apiKeys: presentKeys(keys),
      gateway: throughGateway
        ? { url: usePlaces.getState().gatewayUrl, key: keys[GATEWAY] ?? "" }
        : undefined,
    },
  };
}
