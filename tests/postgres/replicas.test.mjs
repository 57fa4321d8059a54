import assert from "node:assert/strict";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { CHAT, everyPage, hello, times } from "../gateway/support.mjs";
import { eventually } from "../support/gateway.mjs";
import { startPostgres } from "../support/postgres.mjs";
import { ask, MAX_TOKENS, PICOS_PER_TOKEN, paying, picos, replicasOn, settled } from "./support.mjs";

const postgres = await startPostgres();
after(() => postgres.stop());

/** Three replicas that start together on an empty database. */
async function threeReplicas(t, options) {
  const state = await postgres.createDatabase();
  return { state, ...(await replicasOn(t, [state, state, state], options)) };
}

const issue = (replica, terms) => replica.admin("/keys", { method: "POST", body: terms });

/** In place of waiting five minutes for them. */
const expireLeasesOf = (agent) => `BEGIN;
  SELECT revision AS old FROM fairlead.enter('budget:team', 0) \\gset
  UPDATE leases SET expires_at = 0 WHERE hold ->> 'agentId' = '${agent}';
  SELECT leave(:old, :old + 1, NULL, 'test', 1);
  COMMIT`;

test("a strict budget stays exact under racing load, with a replica killed and Postgres restarted", async (t) => {
  const ceilingUsd = 0.4;
  const { state, provider, replicas } = await threeReplicas(t, { catalog: paying(ceilingUsd) });
  // Each replica's traffic is an agent of its own, so that the budget says what each spent.
  const names = ["first", "second", "killed"];
  const keys = await Promise.all(names.map((name) => issue(replicas[0], { name, budget: "team" })));
  const tally = { first: 0, second: 0, killed: 0 };
  const answered = { first: 0, second: 0, killed: 0 };
  let isDying = false;
  const lastCall = Promise.withResolvers();
  provider.play(({ body }) => {
    const [name, output] = body.messages[0].content.split(" ");
    tally[name] += output * PICOS_PER_TOKEN;
    const isLast = isDying && name === "killed";
    if (isLast) lastCall.resolve();
    return { text: "two words", usage: { output: Number(output) }, delayMs: isLast ? 600_000 : 10 };
  });

  const replies = new Map();
  let sent = 0;
  const client = async (index) => {
    const name = names[index % 3];
    for (let status; status !== 402; ) {
      const output = 30 + (++sent % (MAX_TOKENS - 29));
      const request = {
        max_tokens: MAX_TOKENS,
        stream: sent % 2 === 0,
        messages: [{ role: "user", content: `${name} ${output}` }],
      };
      try {
        const response = await replicas[index % 3].post(CHAT, hello(request), { key: keys[index % 3].key });
        status = response.status;
        replies.set(status, await response.text());
      } catch (error) {
        if (name === "killed" && isDying) return;
        throw error;
      }
      if (status === 200) answered[name] += output * PICOS_PER_TOKEN;
    }
  };
  let outageMs;
  const faults = async () => {
    await provider.received(150);
    isDying = true;
    await lastCall.promise;
    await replicas[2].kill();
    await provider.received(provider.requests.length + 100);
    const began = Date.now();
    await postgres.crash();
    await postgres.start();
    outageMs = Date.now() - began;
    await provider.received(provider.requests.length + 100);
    await postgres.sql(state, expireLeasesOf("killed"));
  };
  await Promise.all([times(24, client), faults()]);

  replies.delete(429);
  // Calls wait 15 seconds for Postgres, which a busy machine may need to restart it.
  if (outageMs > 10_000) replies.delete(503);
  assert.deepEqual([...replies.keys()].sort(), [200, 402], [...replies.values()].join("\n"));
  const budget = await settled(replicas[0]);
  assert.deepEqual(await settled(replicas[1]), budget);
  const spent = (name) => picos(budget.byAgent[name].spentUsd);
  assert.deepEqual([spent("first"), spent("second")], [tally.first, tally.second]);

  // What the killed replica had not settled is charged in full, and is the only estimate.
  const hold = MAX_TOKENS * PICOS_PER_TOKEN;
  const lapsed = picos(budget.estimatedUsd) / hold;
  assert.ok(Number.isInteger(lapsed) && lapsed >= 1 && lapsed <= 8, `${lapsed} leases lapsed`);
  assert.ok(spent("killed") - lapsed * hold >= answered.killed, "settled spend was lost");
  assert.ok(spent("killed") - lapsed * hold <= tally.killed && tally.killed <= spent("killed"));
  const left = picos(ceilingUsd) - picos(budget.spentUsd);
  assert.ok(left >= 0 && left < hold, `${left} pico-dollars are left`);

  for (const name of ["first", "second"]) {
    await eventually(async () => {
      assert.equal(picos((await replicas[1].admin(`/stats?client=${name}`)).total.spendUsd), tally[name]);
    });
  }
  t.diagnostic(`${provider.requests.length} calls, ${lapsed} cut off, Postgres down for ${outageMs} ms`);
});

test("a key is known to every replica once it is issued, and refused by all 5 s after it is revoked", async (t) => {
  const { replicas } = await threeReplicas(t);
  const { id, key } = await issue(replicas[0], { name: "new" });
  const statuses = () => Promise.all(replicas.map((replica) => ask(replica, {}, { key })));
  for (let round = 0; round < 4; round++) assert.deepEqual(await statuses(), [200, 200, 200]);
  await replicas[1].admin(`/keys/${id}`, { method: "DELETE" });
  await sleep(5000);
  for (let round = 0; round < 4; round++) assert.deepEqual(await statuses(), [401, 401, 401]);
});

test("a key's limit and the response cache are shared", async (t) => {
  const { provider, replicas } = await threeReplicas(t, { route: { cache: { ttlSeconds: 600 } } });
  const { key } = await issue(replicas[0], { name: "limited", requestsPerMinute: 10 });
  const statuses = await times(30, (index) => ask(replicas[index % 3], { seed: index }, { key }));
  assert.deepEqual(statuses.sort(), [...Array(10).fill(200), ...Array(20).fill(429)]);

  provider.play({ text: "NUL \0 and \x01 are text too", delayMs: 200 });
  const texts = await times(9, async (index) => {
    const response = await replicas[index % 3].post(CHAT, hello());
    return (await response.json()).choices[0].message.content;
  });
  assert.deepEqual(texts, Array(9).fill("NUL \0 and \x01 are text too"));
  assert.equal(provider.requests.length, 1);
});

test("a rolling restart fails no request and loses no record", async (t) => {
  const { provider, replicas } = await threeReplicas(t, { catalog: paying(100) });
  provider.play({ text: ["one ", "two ", "three"], usage: { output: 10 }, paceMs: 20, delayMs: 50 });
  // As a load balancer does, it sends a replica nothing new once that has been told to stop.
  const inService = new Set(replicas);
  const arriving = new Map();
  let isDone = false;
  let sent = 0;
  const client = async () => {
    while (!isDone) {
      const replica = [...inService][++sent % inService.size];
      const sending = replica.post(CHAT, hello({ max_tokens: MAX_TOKENS, stream: true }));
      arriving.set(sending, replica);
      const response = await sending;
      arriving.delete(sending);
      assert.equal(response.status, 200);
      assert.match(await response.text(), /three.*\[DONE\]/s);
    }
  };
  const roll = async () => {
    for (const replica of replicas) {
      await provider.received(provider.requests.length + 40);
      inService.delete(replica);
      await Promise.all([...arriving].filter(([, to]) => to === replica).map(([sending]) => sending));
      await replica.stop(60_000);
      inService.add(await replica.start());
    }
    await provider.received(provider.requests.length + 40);
    isDone = true;
  };
  await Promise.all([times(12, client), roll()]);

  const budget = await settled(replicas[0]);
  assert.deepEqual([picos(budget.spentUsd), budget.estimatedUsd], [sent * 10 * PICOS_PER_TOKEN, 0]);
  await eventually(async () => {
    assert.equal((await everyPage(replicas[1], "/runs?status=completed&limit=500")).length, sent);
  });
});

test("tables do not grow in number with keys and budgets, and connections stay within their limit", async (t) => {
  const state = await postgres.createDatabase();
  const { replicas } = await replicasOn(t, [`${state}?connection_limit=4`]);
  const relations = () => postgres.sql(state, "SELECT count(*) FROM pg_class");
  const before = await relations();
  const statuses = await times(40, async (index) => {
    const budget = `team-${index}`;
    await replicas[0].admin(`/budgets/${budget}`, { method: "PUT", body: { ceilingUsd: 1 } });
    const { key } = await issue(replicas[0], { name: budget, budget, requestsPerMinute: 5 });
    return ask(replicas[0], {}, { key });
  });
  assert.deepEqual(new Set(statuses), new Set([200]));
  assert.deepEqual(await relations(), before);
  const ours = "datname = current_database() AND application_name = 'fairlead'";
  const [connections] = await postgres.sql(state, `SELECT count(*) FROM pg_stat_activity WHERE ${ours}`);
  assert.ok(connections >= 2 && connections <= 4, connections);
});

test("a replica deletes the expired records that another left behind", async (t) => {
  const state = await postgres.createDatabase();
  const { replicas } = await replicasOn(t, [state]);
  const [replica] = replicas;
  await ask(replica);
  await replica.stop(60_000);
  const count = () => postgres.sql(state, "SELECT count(*) FROM fairlead.all_runs");
  assert.deepEqual(await count(), ["1"]);
  await postgres.sql(state, "UPDATE fairlead.all_runs SET position = 1");
  await replica.start();
  await eventually(async () => assert.deepEqual(await count(), ["0"]));
});
