// Keeps the peers off the network.

import { spawnSync } from "node:child_process";

const MARK = "FAIRLEAD_BENCH_ISOLATED";
const NAMESPACE = ["--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"];

export const isIsolated = MARK in process.env;

/** Runs this program again with only loopback, and exits as it did. Returns if the machine does not allow that. */
export function runIsolated() {
  if (spawnSync("unshare", [...NAMESPACE, "true"]).status !== 0) return;
  const options = { stdio: "inherit", env: { ...process.env, [MARK]: "1" } };
  process.exit(spawnSync("unshare", [...NAMESPACE, ...process.argv], options).status ?? 1);
}
