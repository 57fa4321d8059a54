// Good requests among agent-sized prompts, long silences, bad input, provider faults and disconnects, with
// a restart of the gateway in the middle, all on loopback. `make soak` runs it for ten minutes.
// SOAK_SECONDS, SOAK_RATE (scenarios a second) and SOAK_SEED change a run.
import assert from "node:assert/strict";
import { request } from "node:http";
import { Readable } from "node:stream";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { createEngine } from "fairlead";
import { eventually, startGateway } from "../support/gateway.mjs";
import { startProvider } from "../support/provider.mjs";
import { catalogFor, drive, REPLY_MICRO_USD, traffic } from "./traffic.mjs";

const { SOAK_SECONDS = 3, SOAK_RATE = 20, SOAK_SEED = 1 } = process.env;
const pace = { seconds: Number(SOAK_SECONDS), perSecond: Number(SOAK_RATE) };

/** In a long soak, long enough for the gateway to send its head and several keep-alives. */
const silenceMs = Math.min(45_000, (pace.seconds * 1000) / 3);

// Every rate is a whole number of millionths of a dollar, so these compare exactly.
const micro = (usd) => Math.round(usd * 1e6);

function seededPick(state) {
  return (list) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return list[Math.floor((state / 2 ** 32) * list.length)];
  };
}

/** Like `gateway.post`, but the signal's reason says how the connection ends, which `fetch` cannot. */
function postAndLeave(gateway, path, body, signal) {
  signal.throwIfAborted();
  const headers = { authorization: `Bearer ${gateway.key}` };
  const call = request(gateway.url + path, { method: "POST", headers, agent: false }).end(body);
  signal.onabort = () => (signal.reason === "reset" ? call.socket.resetAndDestroy() : call.destroy());
  return new Promise((resolve, reject) => {
    call
      .on("response", (reply) => resolve({ status: reply.statusCode, body: Readable.toWeb(reply) }))
      .on("error", reject);
  });
}

/** A gateway that can be restarted under traffic. Its clients retry what it refuses meanwhile, as SDKs do. */
function restartable(gateway) {
  const inFlight = new Set();
  let restarting;
  let restarts = 0;

  async function sendOnce(path, body, signal) {
    if (signal) return postAndLeave(gateway, path, body, signal);
    const reading = gateway.post(path, body).then(async (reply) => new Response(await reply.text(), reply));
    inFlight.add(reading);
    return reading.finally(() => inFlight.delete(reading));
  }

  async function send(path, body, signal) {
    const restartsBefore = restarts;
    const [outcome] = await Promise.allSettled([sendOnce(path, body, signal)]);
    // A broken reply is `terminated`, and is never excused: the drain must let it finish.
    const wasRefused =
      outcome.value?.status === 503 || (outcome.reason && outcome.reason.message !== "terminated");
    if (wasRefused && (restarting || restarts > restartsBefore)) {
      await restarting;
      return send(path, body, signal);
    }
    if (outcome.reason) throw outcome.reason;
    return outcome.value;
  }

  /** Everything in flight finishes, apart from `endless`, which must be ended with an error. */
  async function restart(endless) {
    const outlasting = await gateway.post("/v1/chat/completions", endless);
    restarting = (async () => {
      const stopped = gateway.stop(600_000);
      await eventually(async () => assert.equal((await fetch(`${gateway.url}/readyz`)).status, 503));
      await Promise.allSettled(inFlight);
      await Promise.all([stopped, gateway.stop(0)]);
      await gateway.start();
    })();
    await restarting;
    restarting = undefined;
    restarts += 1;
    assert.match(await outlasting.text(), /shutting_down/);
  }
  return { send, restart };
}

/** `start(catalog)` gives `send`, perhaps `restart`, and `books`: the budget, and what the records say was spent. */
async function soak(t, start) {
  const provider = await startProvider();
  t.after(() => provider.close());
  const { send, restart, books } = await start(catalogFor(provider));
  const pick = seededPick(Number(SOAK_SEED));
  const { scenarios, played, endless } = traffic(provider, send, pick, silenceMs);

  const restarting = restart && sleep((pace.seconds * 1000) / 2).then(() => restart(endless));
  const [{ counts, failures }] = await Promise.all([drive(scenarios, pick, pace), restarting]);
  const calls = Object.values(played).reduce((sum, count) => sum + count);
  t.diagnostic(`scenarios: ${JSON.stringify(counts)}`);
  t.diagnostic(`provider calls: ${JSON.stringify(played)}`);
  assert.deepEqual(failures, []);

  const { budget } = await eventually(async () => {
    const { budget, recordedUsd, attempts } = await books();
    assert.equal(budget.reservedUsd, 0);
    assert.equal(micro(budget.spentUsd) - micro(budget.estimatedUsd), played.whole * REPLY_MICRO_USD);
    assert.equal(micro(recordedUsd), micro(budget.spentUsd));
    assert.ok(attempts >= calls, "a call to the provider was not recorded");
    return { budget };
  });
  t.diagnostic(`spent $${budget.spentUsd}, of which $${budget.estimatedUsd} is estimated for cut calls`);

  // The provider closes a connection a few seconds after its last reply, so only a leaked one stays.
  // A pool may also hold a spare that it never used, until its own idle limit.
  await eventually(() => assert.equal(provider.usedConnections(), 0));
}

describe(`${pace.seconds} s of mixed traffic fails no good request, leaks nothing and keeps exact books`, {
  concurrency: true,
}, () => {
  test("in the gateway", (t) =>
    soak(t, async (catalog) => {
      const gateway = await startGateway({ catalog });
      t.after(() => gateway.close());
      return {
        ...restartable(gateway),
        async books() {
          const { total } = await gateway.admin("/stats");
          assert.deepEqual((await gateway.admin("/runs?status=running")).data, []);
          const budget = await gateway.admin("/budgets/soak");
          return { budget, recordedUsd: total.spendUsd, attempts: total.attempts };
        },
      };
    }));

  test("in the library", (t) =>
    soak(t, async (catalog) => {
      const recorded = { recordedUsd: 0, attempts: 0 };
      const audit = (event) => {
        recorded.recordedUsd += event.costUsd ?? 0;
        recorded.attempts += 1;
      };
      const engine = await createEngine({ catalog, env: {}, audit, logger: () => {} });
      return {
        send: (path, body, signal) => engine.fetch(`http://library${path}`, { method: "POST", body, signal }),
        async books() {
          await engine.flush();
          return { budget: await engine.budget("soak"), ...recorded };
        },
      };
    }));
});
