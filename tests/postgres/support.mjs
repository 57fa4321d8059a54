// Replicas of `fairlead-server` on one Postgres. Build it first: make server PROFILE=debug
import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { CHAT, hello } from "../gateway/support.mjs";
import { eventually, startGateway } from "../support/gateway.mjs";
import { startProvider } from "../support/provider.mjs";

export const picos = (usd) => Math.round(usd * 1e12);
/** A call that is given this much and uses it all costs what was reserved for it. */
export const MAX_TOKENS = 50;
export const PICOS_PER_TOKEN = 9_871_000;

/** Starts a replica for each of `states` at the same moment. The route `chat` charges only for output. */
export async function replicasOn(test, states, { catalog, route, ...more } = {}) {
  const provider = await startProvider({ text: "ok", usage: { output: 10 } });
  test.after(() => provider.close());
  const price = { input: 0, output: PICOS_PER_TOKEN / 1e6 };
  const whole = {
    vendors: { lab: provider.vendor("openai-chat") },
    models: { m: { offerings: [{ vendor: "lab", price }] } },
    routes: { chat: { models: ["m"], transientRetries: 0, ...route } },
    ...catalog,
  };
  const start = async (state) => {
    const replica = await startGateway({ host: "native", catalog: whole, state, ...more });
    test.after(() => replica.close());
    return replica;
  };
  return { provider, replicas: await Promise.all(states.map(start)) };
}

export const paying = (ceilingUsd, client) => ({
  budgets: { team: { ceilingUsd, strict: true } },
  clients: { test: { keyEnv: "TEST_CLIENT_KEY", budget: "team", ...client } },
});

/** Resolves to the reply's status once all of it has been read. */
export async function ask(replica, more, options) {
  const response = await replica.post(CHAT, hello({ max_tokens: MAX_TOKENS, ...more }), options);
  await response.text();
  return response.status;
}

export const settled = (replica) =>
  eventually(async () => {
    const budget = await replica.admin("/budgets/team");
    assert.equal(budget.reservedUsd, 0);
    return budget;
  }, 60_000);

/**
 * The network between a replica and Postgres. `link.fault(text)` sees what the replica sends, and may return:
 *
 *   "drop request"   the connection ends before Postgres gets it
 *   "drop answer"    Postgres gets it, and the connection ends when it starts to answer
 *   "go silent"      nothing passes on that connection from then on, and it stays open
 */
export async function startLink(test, state) {
  const url = new URL(state);
  const port = Number(url.port);
  const sockets = new Set();
  const link = { fault: () => undefined };
  const server = createServer({ noDelay: true }, (replica) => {
    const postgres = connect({ port, host: "127.0.0.1", noDelay: true });
    let fault;
    for (const [socket, other] of [
      [replica, postgres],
      [postgres, replica],
    ]) {
      sockets.add(socket.on("error", () => {}));
      socket.on("close", () => fault === "go silent" || other.end());
    }
    replica.on("data", (bytes) => {
      fault ??= link.fault(bytes.toString("latin1"));
      if (fault === "drop request") replica.destroy();
      else if (fault !== "go silent") postgres.write(bytes);
    });
    postgres.on("data", (bytes) => {
      if (fault === undefined) replica.write(bytes);
      else if (fault === "drop answer") replica.destroy();
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  test.after(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  url.port = server.address().port;
  return Object.assign(link, { url: url.href });
}
