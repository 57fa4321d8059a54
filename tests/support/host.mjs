// Which host the gateway's tests run on: the Worker on workerd, or with FAIRLEAD_HOST=native, `fairlead-server`.
// Build it first: `make build PROFILE=debug PARTS="tools worker"`, or `make server PROFILE=debug`.
import assert from "node:assert/strict";
import { join } from "node:path";
import { root } from "./process.mjs";

export const HOST = process.env.FAIRLEAD_HOST ?? "worker";
assert.ok(["worker", "native"].includes(HOST), "FAIRLEAD_HOST is `worker` or `native`");

export const SERVER = process.env.FAIRLEAD_SERVER ?? join(root, "target/debug/fairlead-server");

/** A test's options, when it is about what only one host has. */
export const workerOnly = { skip: HOST !== "worker" && "only the Worker has this" };
export const nativeOnly = { skip: HOST !== "native" && "only fairlead-server has this" };
