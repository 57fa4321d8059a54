import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually } from "../support/gateway.mjs";
import { workerOnly } from "../support/host.mjs";
import { CHAT, connect, everyPage, hello, inStorage, rig, times } from "./support.mjs";

const paying = (ceilingUsd, more) => ({
  budgets: { team: { ceilingUsd, ...more } },
  clients: { test: { keyEnv: "TEST_CLIENT_KEY", budget: "team" } },
});
const picos = (usd) => Math.round(usd * 1e12);

const settled = (gateway) =>
  eventually(async () => {
    const budget = await gateway.admin("/budgets/team");
    assert.equal(budget.reservedUsd, 0);
    return budget;
  });

async function statusOf(sending) {
  const response = await sending;
  await response.text();
  return response.status;
}

test("of twenty racing requests, only the two that the budget covers reach the provider", async (t) => {
  const { provider, gateway } = await rig(t, {
    price: { input: 0, output: 10 },
    catalog: paying(0.01, { strict: true }),
    instances: 2,
  });
  const held = Promise.withResolvers();
  provider.play(() => held.promise);
  let denied = 0;
  const statuses = await times(20, async (index) => {
    const status = await statusOf(gateway.post(CHAT, hello({ max_tokens: 400 }), { instance: index % 2 }));
    if (++denied === 18) held.resolve({ text: "ok", usage: { output: 400 } });
    return status;
  });
  assert.deepEqual(statuses.sort(), [200, 200, ...Array(18).fill(429)]);
  assert.equal(provider.requests.length, 2);
  assert.equal((await settled(gateway)).spentUsd, 0.008);
  await eventually(async () =>
    assert.equal((await gateway.admin("/audit?type=budget.denied")).data.length, 18),
  );
});

test("1,000 requests at once on three isolates stay under the ceiling, and spend is the provider's tally", async (t) => {
  const price = { input: 0.137, output: 9.871 };
  const { provider, gateway } = await rig(t, {
    price,
    catalog: paying(0.25, { strict: true }),
    instances: 3,
  });
  let tally = 0;
  provider.play(() => {
    const usage = {
      input: 7 + (provider.requests.length % 13),
      output: 30 + (provider.requests.length % 21),
    };
    tally += usage.input * 137_000 + usage.output * 9_871_000;
    return { text: "two words", usage, delayMs: 20 };
  });
  const statuses = await times(1000, (index) =>
    statusOf(gateway.post(CHAT, hello({ max_tokens: 50, stream: index % 2 === 0 }), { instance: index % 3 })),
  );
  assert.deepEqual(new Set(statuses.filter((status) => status !== 429)), new Set([200, 402]));
  assert.equal(statuses.filter((status) => status === 200).length, provider.requests.length);
  const budget = await settled(gateway);
  assert.equal(budget.spentUsd, tally / 1e12);
  assert.equal(budget.estimatedUsd, 0);
  assert.ok(budget.spentUsd <= 0.25 && provider.requests.length > 400, JSON.stringify(budget));
  await eventually(async () => {
    const { total } = await gateway.admin("/stats");
    assert.deepEqual(
      [total.runs, total.attempts, total.spendUsd],
      [1000, provider.requests.length, tally / 1e12],
    );
  });
  assert.equal(new Set((await everyPage(gateway, "/runs?limit=300")).map((run) => run.id)).size, 1000);
});

test("a hundred agent turns of 400 KB run at once under $50", async (t) => {
  const price = { input: 2, output: 10, cacheRead: 0.2, cacheWrite: 2.5 };
  const { provider, gateway } = await rig(t, {
    protocol: "anthropic",
    price,
    catalog: paying(50),
    instances: 2,
  });
  const allArrived = provider
    .play(async () => {
      await allArrived;
      return { text: "done", usage: { input: 1000, cacheRead: 99_000, output: 730 } };
    })
    .received(100);
  const content = [{ type: "text", text: "word".repeat(100_000), cache_control: { type: "ephemeral" } }];
  const turn = { model: "chat", max_tokens: 32_000, stream: true, messages: [{ role: "user", content }] };
  const statuses = await times(100, (index) =>
    statusOf(gateway.post("/v1/messages", turn, { instance: index % 2 })),
  );
  assert.deepEqual(new Set(statuses), new Set([200]));
  assert.equal((await settled(gateway)).spentUsd, 2.91);
});

test("$0.50 serves a short turn that asks for 128,000 tokens, and pays for its web searches", async (t) => {
  const { provider, gateway } = await rig(t, {
    protocol: "anthropic",
    price: { input: 10, output: 50, search: 0.01 },
    catalog: paying(0.5),
  });
  const usage = { input_tokens: 9000, output_tokens: 100, server_tool_use: { web_search_requests: 2 } };
  provider.play({ raw: JSON.stringify({ type: "message", content: [], stop_reason: "end_turn", usage }) });
  const tools = [{ type: "web_search_20250305", name: "web_search" }];
  assert.equal(await statusOf(gateway.post("/v1/messages", hello({ max_tokens: 128_000, tools }))), 200);
  assert.equal(provider.requests[0].body.max_tokens, 128_000);
  assert.equal((await settled(gateway)).spentUsd, 0.115);
});

for (const strict of [false, true]) {
  const end = strict ? "never above a strict ceiling" : "within 5% of the ceiling";
  test(`1,000 racing streams that run to their token limit end ${end}`, async (t) => {
    const [limit, tokensAnEvent, ceiling] = [12_000, 50, 5];
    const catalog = { ...paying(ceiling, { strict }), records: { enabled: false } };
    const { provider, gateway } = await rig(t, { catalog, instances: 3 });
    const text = Array(limit / tokensAnEvent).fill("~one".repeat(tokensAnEvent));
    const streams = Array.from({ length: 1000 }, () => ({ written: 0, read: 0, onRead() {} }));
    // The provider writes 1,000 tokens a second. So that the result does not depend on the machine's load,
    // it stays within 200 tokens of its client, which is two seconds of a real model's work.
    provider.play((request) => {
      const stream = streams[Number(request.body.user)];
      async function onPiece() {
        stream.written += tokensAnEvent;
        while (request.open && stream.written - stream.read >= 200) {
          const { promise, resolve } = Promise.withResolvers();
          stream.onRead = resolve;
          await Promise.race([promise, request.closed]);
        }
      }
      return { text, onPiece, paceMs: strict ? 10 : 50, truncated: true, usage: { output: limit } };
    });
    const replies = await times(1000, async (index) => {
      const body = hello({ max_tokens: limit, stream: true, user: `${index}` });
      const response = await gateway.post(CHAT, body, { instance: index % 3 });
      let tail = "";
      for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) {
        tail = (tail + chunk).slice(-400);
        streams[index].read += chunk.split("~").length - 1;
        streams[index].onRead();
      }
      return { status: response.status, tail };
    });
    await Promise.all(provider.requests.map((request) => request.closed));
    const tokens = streams.reduce((sum, { written }) => sum + written, 0);
    const tally = (tokens * 10 + provider.requests.length * 10 * 2) / 1e6;
    t.diagnostic(`${provider.requests.length} streams were admitted, and cost $${tally}`);
    assert.ok(tally >= ceiling * 0.95 && tally <= ceiling * (strict ? 1 : 1.05), `$${tally}`);
    assert.ok(replies.every(({ status }) => [200, 402, 429].includes(status)));
    const stopped = replies.filter(({ status, tail }) => status === 200 && !tail.includes('"length"'));
    assert.equal(stopped.length === 0, strict);
    for (const { tail } of stopped) assert.match(tail, /cannot cover more of this call.*budget_exceeded/);
    assert.ok(Math.abs((await settled(gateway)).spentUsd - tally) <= ceiling * 0.05);
  });
}

test("errors, timeouts, disconnects and a SIGKILL leave books that cover every finished call", async (t) => {
  const route = { idleTimeoutMs: 4000, maxTokens: 50 };
  const { provider, gateway } = await rig(t, { route, catalog: paying(1), instances: 2 });
  const { key } = await gateway.admin("/keys", { method: "POST", body: { name: "issued" } });
  const steps = {
    good: { text: "two words" },
    error: { status: 500 },
    silent: { text: "two words", stallAfter: 1 },
    cut: { text: "two words", cutAfter: 1 },
    left: { text: "two words", stallAfter: 1 },
    killed: { delayMs: 600_000 },
  };
  provider.play(({ body }) => steps[body.user]);
  const kinds = ["good", "error", "silent", "cut", "left"];
  await times(200, async (index) => {
    const body = hello({ user: kinds[index % 5], stream: true });
    if (body.user !== "left") return statusOf(gateway.post(CHAT, body, { instance: index % 2 }));
    const client = connect(gateway, body, index % 2);
    await client.firstBytes;
    client.reset();
  });
  const before = await settled(gateway);
  const finished = provider.requests.filter(({ body }) => body.user === "good").length;
  assert.equal(finished, 40);
  assert.equal(picos(before.spentUsd) - picos(before.estimatedUsd), finished * (10 * 2e6 + 5 * 10e6));
  assert.ok(before.estimatedUsd > 0);
  await eventually(async () => assert.equal((await gateway.admin("/stats")).total.estimatedAttempts, 120));

  for (let index = 0; index < 10; index++) connect(gateway, hello({ user: "killed" }), index % 2);
  await provider.received(210);
  await eventually(async () => assert.equal((await gateway.admin("/runs?status=running")).data.length, 10));
  const { reservedUsd } = await gateway.admin("/budgets/team");
  await gateway.kill();
  await gateway.start();
  const restored = await gateway.admin("/budgets/team");
  assert.ok(reservedUsd > 0);
  assert.deepEqual([restored.spentUsd, restored.reservedUsd], [before.spentUsd, reservedUsd]);
  assert.equal((await everyPage(gateway, "/runs?limit=500")).length, 210);
  assert.equal((await everyPage(gateway, "/audit?limit=500&client=test")).length, 200);
  assert.equal(await statusOf(gateway.post(CHAT, hello({ user: "good" }), { key })), 200);

  // As if the five minutes of the dead gateway's leases had passed.
  await gateway.kill();
  inStorage(gateway, "ledger", (db) => db.exec("UPDATE leases SET expires_at = expires_at - 300001"));
  inStorage(gateway, "records", (db) =>
    db.exec(
      "UPDATE runs SET alive_until = alive_until - 300001 WHERE body LIKE '%\"running\"%' AND body LIKE '%\"test\"%'",
    ),
  );
  await gateway.start();
  const lapsed = await gateway.admin("/budgets/team");
  assert.equal(lapsed.reservedUsd, 0);
  assert.equal(picos(lapsed.spentUsd), picos(before.spentUsd) + picos(reservedUsd));
  assert.equal(picos(lapsed.estimatedUsd), picos(before.estimatedUsd) + picos(reservedUsd));
  assert.deepEqual((await gateway.admin("/runs?status=running&client=test")).data, []);
  const lost = (await gateway.admin("/runs?status=failed&errorClass=unknown")).data;
  assert.deepEqual(
    lost.map((run) => [run.status, run.error.code]),
    Array(10).fill(["failed", "gateway_lost"]),
  );
});

test("a client's budget and its route's are both charged, and a reset outlasts a restart", async (t) => {
  const catalog = {
    ...paying(1),
    budgets: { team: { ceilingUsd: 1 }, route: { ceilingUsd: 1, period: "day" } },
  };
  const { gateway } = await rig(t, { route: { budget: "route" }, catalog });
  await statusOf(gateway.post(CHAT, hello()));
  const spent = async () => (await gateway.admin("/budgets")).data.map((budget) => budget.spentUsd);
  await eventually(async () => assert.deepEqual(await spent(), [0.00007, 0.00007]));
  assert.equal((await gateway.admin("/budgets/team/reset", { method: "POST" })).spentUsd, 0);
  await gateway.kill();
  await gateway.start();
  assert.deepEqual(await spent(), [0, 0.00007]);
  await assert.rejects(gateway.admin("/budgets/taem"), /404.*did you mean `team`/);
});

test("a ledger that a later version wrote refuses calls, and is left as it was", async (t) => {
  const { provider, gateway } = await rig(t, { catalog: paying(1) });
  await statusOf(gateway.post(CHAT, hello()));
  await settled(gateway);
  await gateway.kill();
  inStorage(gateway, "ledger", (db) => db.exec("UPDATE versions SET version = 99"));
  await gateway.start();
  const response = await gateway.post(CHAT, hello());
  assert.equal(response.status, 503);
  assert.match((await response.json()).error.message, /format is version 99/);
  assert.equal(provider.requests.length, 1);
  await gateway.kill();
  const stored = (db) => db.prepare("SELECT version, amount FROM versions, spend").get();
  assert.deepEqual(
    inStorage(gateway, "ledger", (db) => ({ ...stored(db) })),
    [{ version: 99, amount: "70000000" }],
  );
});

test("a long call keeps its reservation and its run alive", workerOnly, async (t) => {
  // A gateway whose clock can be moved on, and which prints each call that its objects have answered.
  const entry = `import { createGateway, FairleadState as State } from "./gateway.js";
    import catalog from "./catalog.txt";
    const [gateway, now] = [createGateway(catalog), Date.now];
    let skipped = 0;
    Date.now = () => now() + skipped;
    globalThis.setTimeout = (callback, ms) => {
      const due = Date.now() + ms;
      const id = setInterval(() => Date.now() >= due && (clearInterval(id), callback()), 10);
      return id;
    };
    export class FairleadState extends State {
      call(text) {
        return super.call(text).finally(() => console.log(Object.keys(JSON.parse(text).request)[0], text));
      }
    }
    export default { fetch(request, env, context) {
      skipped += Number(request.headers.get("skip-ms"));
      return gateway.fetch(request, env, context);
    } };`;
  const { provider, gateway } = await rig(t, { entry, catalog: paying(1) });
  const skipFourMinutes = () => fetch(`${gateway.url}/healthz`, { headers: { "skip-ms": "240000" } });
  provider.play({ delayMs: 600_000 });
  connect(gateway, hello());
  await provider.received();
  await eventually(() => assert.match(gateway.log, /^save/m));
  await skipFourMinutes();
  await eventually(() => assert.ok(/^renew/m.test(gateway.log) && gateway.log.includes('"alive"')));
  await skipFourMinutes();
  const { spentUsd, reservedUsd } = await gateway.admin("/budgets/team");
  assert.deepEqual([spentUsd, reservedUsd > 0], [0, true]);
  assert.equal((await gateway.admin("/runs?status=running")).data.length, 1);
});
