// `fairlead-server`, as `make server` builds it.

import { once } from "node:events";
import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { start, stop } from "../harness/processes.mjs";
import { gatewayCatalog, gatewayKeys } from "./catalog.mjs";

export const SERVER =
  process.env.FAIRLEAD_SERVER ?? join(import.meta.dirname, "../../target/release/fairlead-server");

/**
 * `stateful` turns on a budget, records and audit events, which are kept in `state` or else in SQLite.
 * With `tls`, both the client and the provider are reached over it.
 */
export async function startServer(bench, { stateful = false, state, tls = false } = {}) {
  const folder = mkdtempSync(join(bench.folder, "server-"));
  const { url, secureUrl, certificate } = bench.provider;
  writeFileSync(join(folder, "fairlead.json"), gatewayCatalog(tls ? secureUrl : url, stateful));
  const args = ["--catalog", folder, "--port=0", "--state", state ?? folder];
  if (tls) args.push("--tls-cert", certificate.certFile, "--tls-key", certificate.keyFile);
  const env = { ...gatewayKeys, ...(tls && { SSL_CERT_FILE: certificate.certFile }) };
  const child = start(SERVER, args, { env, channel: "ignore", stdout: "pipe" });
  const [welcome] = await Promise.race([once(child.stdout, "data"), child.failed]);
  const base = `${/listening on (\S+)/.exec(welcome)[1]}/v1`;
  return { pid: child.pid, base, stop: () => stop(child) };
}
