// The built gateway on a free port. host.mjs says which host runs it, and how to build that.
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
import { HOST } from "./host.mjs";
import { startServer } from "./server.mjs";

export const CLIENT_KEY = "test-client-key";
export const ADMIN_KEY = "test-admin-key";

const HOSTS = {
  async worker({ instances, ...setup }, log) {
    const workerd = await startWorkerd({ ...setup, addresses: Array(instances).fill("127.0.0.1:0") }, log);
    return { ...workerd, urls: workerd.ports.map((port) => `http://127.0.0.1:${port}`) };
  },
  async native({ instances, ...setup }, log) {
    // Always several, so that a test notices whatever is a thread's and should be the process's.
    const server = await startServer({ ...setup, threads: Math.max(instances, 2) }, log);
    return { ...server, urls: Array(instances).fill(server.url) };
  },
};

/**
 * `instances` are isolates, or threads, that share all state. `entry` replaces the Worker's main module.
 * `args` are more options for `fairlead-server`, whose `state` may be a Postgres URL.
 */
export async function startGateway({ catalog, env = {}, instances = 1, host = HOST, state, ...more }) {
  state ??= mkdtempSync(join(tmpdir(), "fairlead-state-"));
  const removeState = () => state.includes("://") || rmSync(state, { recursive: true, force: true });
  let running;
  const gateway = {
    key: CLIENT_KEY,
    adminKey: ADMIN_KEY,
    state,
    /** Everything that it has logged. */
    log: "",
    /** Also starts it again, on the same state and new ports, after `kill`. */
    async start(changed = catalog) {
      const setup = {
        catalog: JSON.stringify({ clients: { test: { keyEnv: "TEST_CLIENT_KEY" } }, ...changed }),
        env: { TEST_CLIENT_KEY: CLIENT_KEY, FAIRLEAD_ADMIN_KEY: ADMIN_KEY, ...env },
      };
      running = await HOSTS[host]({ ...setup, ...more, instances, state }, (text) => {
        gateway.log += text;
      }).catch((error) => {
        throw new Error(`${error.message}: ${gateway.log}`);
      });
      const { urls, exited } = running;
      return Object.assign(gateway, { urls, url: urls[0], pid: running.process.pid, exited });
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
    /** Stops it as SIGTERM does. Only a Worker's first isolate is drained. */
    stop: (drainMs) => running.stop(drainMs),
    async kill() {
      running.process.kill("SIGKILL");
      await running.exited;
    },
    async close() {
      await gateway.kill();
      removeState();
    },
  };
  return gateway.start().catch((error) => {
    removeState();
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
