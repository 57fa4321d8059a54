// The built gateway on workerd, on a free port. Build it first: make build PROFILE=debug PARTS=worker
//
//   const gateway = await startGateway({ catalog, env });
//   await gateway.post("/v1/chat/completions", { model: "chat", messages });   // a Response
//   await gateway.admin("/runs?status=failed");                                // the parsed reply
//   await gateway.close();
//
// Unless the catalog lists `clients`, it gets one named `test`, whose key is `gateway.key`.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { startWorkerd } from "../../js/cli/serve/workerd.ts";

export const CLIENT_KEY = "test-client-key";
export const ADMIN_KEY = "test-admin-key";

/** `instances` are isolates that share all state. `entry` replaces the Worker's main module. */
export async function startGateway({ catalog, env = {}, instances = 1, entry, state }) {
  state ??= mkdtempSync(join(tmpdir(), "fairlead-state-"));
  let workerd;
  const gateway = {
    key: CLIENT_KEY,
    adminKey: ADMIN_KEY,
    state,
    /** Everything that workerd has printed. */
    log: "",
    /** Also starts it again, on the same state and new ports, after `kill`. */
    async start(changed = catalog) {
      const setup = {
        catalog: JSON.stringify({ clients: { test: { keyEnv: "TEST_CLIENT_KEY" } }, ...changed }),
        env: { TEST_CLIENT_KEY: CLIENT_KEY, FAIRLEAD_ADMIN_KEY: ADMIN_KEY, ...env },
        addresses: Array(instances).fill("127.0.0.1:0"),
      };
      workerd = await startWorkerd({ ...setup, state, entry }, (text) => {
        gateway.log += text;
      }).catch((error) => {
        throw new Error(`${error.message}: ${gateway.log}`);
      });
      const urls = workerd.ports.map((port) => `http://127.0.0.1:${port}`);
      return Object.assign(gateway, { urls, url: urls[0], pid: workerd.process.pid, exited: workerd.exited });
    },
    /** `body` is an object, or text to send as it is. */
    post(path, body, { key = CLIENT_KEY, instance = 0, headers, ...init } = {}) {
      return fetch(gateway.urls[instance] + path, {
        method: "POST",
        headers: { "content-type": "application/json", authorization: `Bearer ${key}`, ...headers },
        body: typeof body === "string" ? body : JSON.stringify(body),
        ...init,
      });
    },
    /** Rejects unless the reply is a success. */
    async admin(path, { method = "GET", body, instance } = {}) {
      const response = await gateway.post(`/admin${path}`, body, { method, key: ADMIN_KEY, instance });
      if (!response.ok) throw new Error(`${response.status} ${await response.text()}`);
      return response.json();
    },
    /** Stops it as SIGTERM to `fairlead serve` does. Only the first isolate is drained. */
    stop: (drainMs) => workerd.stop(drainMs),
    async kill() {
      workerd.process.kill("SIGKILL");
      await workerd.exited;
    },
    async close() {
      await gateway.kill();
      rmSync(state, { recursive: true, force: true });
    },
  };
  return gateway.start().catch((error) => {
    rmSync(state, { recursive: true, force: true });
    throw error;
  });
}

/** Calls `check` until it stops throwing, for what is saved in the background. */
export async function eventually(check, patienceMs = 30_000) {
  for (const deadline = Date.now() + patienceMs; ; await sleep(100)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}
