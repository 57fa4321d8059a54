// Good requests among bad input, provider faults and disconnects, all on loopback. `make soak` runs it
// for ten minutes. SOAK_SECONDS, SOAK_RATE (scenarios a second) and SOAK_SEED change a run.
import assert from "node:assert/strict";
import { request } from "node:http";
import { Readable } from "node:stream";
import { describe, test } from "node:test";
import { createEngine } from "fairlead";
import { eventually, startGateway } from "../support/gateway.mjs";
import { startProvider } from "../support/provider.mjs";
import { catalogFor, drive, REPLY_MICRO_USD, traffic } from "./traffic.mjs";

const { SOAK_SECONDS = 3, SOAK_RATE = 20, SOAK_SEED = 1 } = process.env;
const pace = { seconds: Number(SOAK_SECONDS), perSecond: Number(SOAK_RATE) };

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
  const headers = { authorization: `Bearer ${gateway.key}` };
  const call = request(gateway.url + path, { method: "POST", headers, agent: false }).end(body);
  signal.onabort = () => (signal.reason === "reset" ? call.socket.resetAndDestroy() : call.destroy());
  return new Promise((resolve, reject) => {
    call.on("response", (reply) => resolve({ body: Readable.toWeb(reply) })).on("error", reject);
  });
}

/** `start(catalog)` gives `send`, and `books`: the budget, and what the records say was spent. */
async function soak(t, start) {
  const provider = await startProvider();
  t.after(() => provider.close());
  const { send, books } = await start(catalogFor(provider));
  const pick = seededPick(Number(SOAK_SEED));
  const { scenarios, played } = traffic(provider, send, pick);

  const { counts, failures } = await drive(scenarios, pick, pace);
  t.diagnostic(`scenarios: ${JSON.stringify(counts)}`);
  t.diagnostic(`provider calls: ${JSON.stringify(played)}`);
  assert.deepEqual(failures, []);

  const { budget } = await eventually(async () => {
    const { budget, recordedUsd, attempts } = await books();
    assert.equal(budget.reservedUsd, 0);
    assert.equal(micro(budget.spentUsd) - micro(budget.estimatedUsd), played.whole * REPLY_MICRO_USD);
    assert.equal(micro(recordedUsd), micro(budget.spentUsd));
    assert.ok(attempts >= provider.requests.length, "a call to the provider was not recorded");
    return { budget };
  });
  t.diagnostic(`spent $${budget.spentUsd}, of which $${budget.estimatedUsd} is estimated for cut calls`);

  // The provider closes idle connections after a few seconds, so only a leaked one stays.
  await eventually(() => assert.equal(provider.connections(), 0));
}

describe(`${pace.seconds} s of mixed traffic fails no good request, leaks nothing and keeps exact books`, {
  concurrency: true,
}, () => {
  test("in the gateway", (t) =>
    soak(t, async (catalog) => {
      const gateway = await startGateway({ catalog });
      t.after(() => gateway.close());
      return {
        send: (path, body, signal) =>
          signal ? postAndLeave(gateway, path, body, signal) : gateway.post(path, body),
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
