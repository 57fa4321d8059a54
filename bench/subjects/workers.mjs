// The floor and our gateway, each on a workerd of its own.

import { copyFileSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { COMPATIBILITY_DATE, COMPATIBILITY_FLAGS, writeConfig } from "../../js/cli/serve/config.ts";
import { start, stop } from "../harness/processes.mjs";
import { gatewayCatalog, gatewayKeys } from "./catalog.mjs";

const workerd = createRequire(import.meta.url)("workerd").default;

async function serve(config, { env, flags = [], v8Flags = [] }) {
  const text = readFileSync(config, "utf8");
  writeFileSync(config, text.replace(".Config = (", `$&v8Flags = ${JSON.stringify(v8Flags)}, `));
  const child = start(workerd, ["serve", config, "--control-fd=3", ...flags], { env, channel: "pipe" });
  const { port } = await Promise.race([firstSocket(child.stdio[3]), child.failed]);
  return { pid: child.pid, base: `http://127.0.0.1:${port}/v1`, stop: () => stop(child) };
}

/** Never settles if workerd ends first, so that its own error is the one reported. */
async function firstSocket(control) {
  for await (const line of createInterface(control))
    if (JSON.parse(line).socket === "0") return JSON.parse(line);
  return new Promise(() => {});
}

export function startFloor(bench) {
  const folder = mkdtempSync(join(bench.folder, "floor-"));
  copyFileSync(new URL("./floor.js", import.meta.url), join(folder, "floor.js"));
  const config = `using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  services = [
    (name = "floor", worker = (
      compatibilityDate = "${COMPATIBILITY_DATE}",
      compatibilityFlags = ${COMPATIBILITY_FLAGS},
      modules = [(name = "floor.js", esModule = embed "floor.js")],
      bindings = [(name = "PROVIDER", text = "${bench.provider.url}")],
    )),
    (name = "internet", network = (allow = ["local"])),
  ],
  sockets = [(name = "0", address = "127.0.0.1:0", http = (), service = "floor")],
);`;
  writeFileSync(join(folder, "config.capnp"), config);
  return serve(join(folder, "config.capnp"), {});
}

/** As `fairlead serve` configures it. `stateful` turns on a budget, records and audit events. */
export function startGateway(bench, { stateful = false, ...options } = {}) {
  const folder = mkdtempSync(join(bench.folder, "gateway-"));
  const [catalog, env] = [gatewayCatalog(bench.provider.url, stateful), gatewayKeys];
  const config = writeConfig(folder, { catalog, addresses: ["127.0.0.1:0"], state: folder, env });
  return serve(config, { env, ...options });
}
