// What workerd is given to run: the gateway's modules, and a configuration that holds no key.

import { copyFileSync, existsSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { NAMESPACE_KEY } from "./state.ts";

/** With a date before 2026-11-17, a Worker never learns that its client has left. */
export const COMPATIBILITY_DATE = "2026-12-17";
/** The gateway uses no Node API, and they slow its start and its timers. */
export const COMPATIBILITY_FLAGS = '["no_nodejs_compat", "no_nodejs_compat_v2"]';

/** A Worker's entry module. `source` is what it imports the gateway as. */
export function entryModule(source: string, catalogFile: string): string {
  return `import { createGateway } from "${source}";
import catalog from "${catalogFile}";

export { FairleadState } from "${source}";
export default createGateway(catalog);
`;
}

/** The variable that holds the key to `control`, so that no other program on the machine can control the gateway. */
export const CONTROL_KEY = "FAIRLEAD_CONTROL_KEY";

/** `control` is served on a loopback port of its own, by which `fairlead serve` talks to the gateway. */
const MAIN_MODULE = `import gateway from "./entry.js";
import { drain } from "./gateway.js";
export { default, FairleadState } from "./entry.js";

export const control = {
  async fetch(request, env, context) {
    if (request.headers.get("x-control-key") !== env.${CONTROL_KEY}) return new Response(null, { status: 401 });
    const { pathname, searchParams } = new URL(request.url);
    if (pathname === "/drain") {
      await drain(Number(searchParams.get("ms")));
    } else if (pathname === "/reload") {
      const { catalog, variables } = await request.json();
      try {
        gateway.reload(catalog, { ...variables, FAIRLEAD_STATE: env.FAIRLEAD_STATE });
      } catch (error) {
        return new Response(error.message, { status: 400 });
      }
    } else {
      return gateway.fetch(request, env, context);
    }
    return new Response();
  },
};
`;

export interface Setup {
  /** JSON text. */
  catalog: string;
  /** Each `host:port` is served by an isolate of its own. They share all state. */
  addresses: string[];
  /** An absolute path. */
  state: string;
  env: Record<string, string | undefined>;
  /** Replaces the entry module, which imports `./gateway.js` and `./catalog.txt`. */
  entry?: string;
}

const gatewayFolder = () => dirname(fileURLToPath(import.meta.resolve("fairlead/worker")));

/** Undefined in a build without the workbench. */
export function workbenchFolder(): string | undefined {
  const folder = join(gatewayFolder(), "../www");
  return existsSync(folder) ? folder : undefined;
}

/** Fills `folder`, and returns the configuration's path. */
export function writeConfig(folder: string, setup: Setup): string {
  copyFileSync(join(gatewayFolder(), "index.js"), join(folder, "gateway.js"));
  copyFileSync(join(gatewayFolder(), "worker.wasm"), join(folder, "worker.wasm"));
  writeFileSync(join(folder, "main.js"), MAIN_MODULE);
  writeFileSync(join(folder, "entry.js"), setup.entry ?? entryModule("./gateway.js", "./catalog.txt"));
  writeFileSync(join(folder, "catalog.txt"), setup.catalog);
  const path = join(folder, "config.capnp");
  writeFileSync(path, configText(setup));
  return path;
}

const quoted = (text: string) => JSON.stringify(text);

function configText({ addresses, state, env }: Setup): string {
  const workbench = workbenchFolder();
  const isVariable = (name: string) =>
    /^[\w.-]+$/.test(name) && name !== "FAIRLEAD_STATE" && name !== "ASSETS";
  const bindings = [
    `(name = "FAIRLEAD_STATE", durableObjectNamespace = (className = "FairleadState", serviceName = "gateway0"))`,
    ...(workbench ? [`(name = "ASSETS", service = "workbench")`] : []),
    ...Object.keys(env)
      .filter(isVariable)
      .map((name) => `(name = "${name}", fromEnvironment = "${name}")`),
  ];
  const storage = `durableObjectStorage = (localDisk = "state"),
    durableObjectNamespaces = [(className = "FairleadState", uniqueKey = "${NAMESPACE_KEY}", enableSql = true)],`;
  const gateway = (_: string, index: number) => `(name = "gateway${index}", worker = (
    compatibilityDate = "${COMPATIBILITY_DATE}",
    compatibilityFlags = ${COMPATIBILITY_FLAGS},
    modules = [
      (name = "main.js", esModule = embed "main.js"),
      (name = "entry.js", esModule = embed "entry.js"),
      (name = "gateway.js", esModule = embed "gateway.js"),
      (name = "worker.wasm", wasm = embed "worker.wasm"),
      (name = "catalog.txt", text = embed "catalog.txt"),
    ],
    ${index === 0 ? storage : ""}
    bindings = [${bindings.join(",\n")}],
  ))`;
  const services = [
    ...addresses.map(gateway),
    `(name = "state", disk = (path = ${quoted(state)}, writable = true))`,
    ...(workbench ? [`(name = "workbench", disk = (path = ${quoted(workbench)}))`] : []),
    // Only the catalog names hosts, and its models may well be on this machine or network.
    `(name = "internet", network = (allow = ["public", "private", "local"], tlsOptions = (trustBrowserCas = true)))`,
  ];
  const sockets = addresses.map(
    (address, index) =>
      `(name = "${index}", address = ${quoted(address)}, http = (), service = "gateway${index}")`,
  );
  const control = `service = (name = "gateway0", entrypoint = "control")`;
  sockets.push(`(name = "${addresses.length}", address = "127.0.0.1:0", http = (), ${control})`);
  return `using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (services = [${services.join(",\n")}], sockets = [${sockets.join(",\n")}]);
`;
}
