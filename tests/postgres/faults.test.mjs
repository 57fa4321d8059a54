// What goes wrong between a replica and Postgres. The tests mostly wait for timeouts, so they run together.
import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { eventually } from "../support/gateway.mjs";
import { startPostgres } from "../support/postgres.mjs";
import { ask, PICOS_PER_TOKEN, paying, picos, replicasOn, settled, startLink } from "./support.mjs";

const postgres = await startPostgres();
after(() => postgres.stop());

const CALL_PICOS = 10 * PICOS_PER_TOKEN;
const readyz = async (replica) => (await fetch(`${replica.url}/readyz`)).status;

describe("faults", { concurrency: true }, () => {
  test("a commit whose request or answer is lost is made exactly once", async (t) => {
    const link = await startLink(t, await postgres.createDatabase());
    const { replicas } = await replicasOn(t, [link.url], { catalog: paying(1, { requestsPerMinute: 12 }) });
    const faults = { "drop answer": 0, "drop request": 0 };
    let commits = 0;
    link.fault = (text) => {
      if (!text.includes("leave(")) return;
      const fault = ["drop answer", "drop request", undefined, "drop answer", undefined][commits++ % 5];
      if (fault) faults[fault]++;
      return fault;
    };
    // A request that was counted twice would use up the limit early, and one that was lost would leave room.
    const statuses = [];
    for (let count = 0; count < 13; count++) statuses.push(await ask(replicas[0]));
    assert.deepEqual(statuses, [...Array(12).fill(200), 429]);
    assert.equal(picos((await settled(replicas[0])).spentUsd), 12 * CALL_PICOS);
    await eventually(async () => {
      const { total } = await replicas[0].admin("/stats");
      assert.deepEqual([total.runs, total.rateLimited], [12, 1]);
    });
    assert.ok(faults["drop answer"] > 10 && faults["drop request"] > 5, JSON.stringify(faults));
  });

  test("a replica that falls silent holding a budget's lock stops no other, and itself recovers", async (t) => {
    const state = await postgres.createDatabase();
    const link = await startLink(t, state);
    const { replicas } = await replicasOn(t, [link.url, state], { catalog: paying(1) });
    const silenced = Promise.withResolvers();
    link.fault = (text) => {
      if (!text.includes("INSERT INTO leases")) return;
      link.fault = () => undefined;
      silenced.resolve();
      return "go silent";
    };
    const cutOff = ask(replicas[0]);
    await silenced.promise;
    assert.equal(await ask(replicas[1]), 200);
    assert.match(postgres.log, /idle-in-transaction timeout/);
    // On a busy machine its patience may run out first.
    const served = (await cutOff) === 200 ? 3 : 2;
    assert.equal(await ask(replicas[0]), 200);
    assert.equal(picos((await settled(replicas[1])).spentUsd), served * CALL_PICOS);
  });

  test("through a long outage no call is let through, and one in flight is still settled at its cost", async (t) => {
    const link = await startLink(t, await postgres.createDatabase());
    const { provider, replicas } = await replicasOn(t, [link.url], { catalog: paying(1) });
    const [replica] = replicas;
    provider.play(() => {
      link.fault = () => "drop request";
      return { text: "ok", usage: { output: 10 } };
    });
    assert.equal(await ask(replica), 200);
    assert.equal(await ask(replica), 503);
    assert.deepEqual([await readyz(replica), provider.requests.length], [503, 1]);
    await eventually(() => assert.match(replica.log, /could not settle/), 90_000);

    link.fault = () => undefined;
    const budget = await settled(replica);
    assert.deepEqual([picos(budget.spentUsd), budget.estimatedUsd], [CALL_PICOS, 0]);
    assert.doesNotMatch(replica.log, /s3cr3t/);
  });

  test("a budget whose rows are gone is refused, and so is a later format", async (t) => {
    const state = await postgres.createDatabase();
    const { replicas } = await replicasOn(t, [state], { catalog: paying(1) });
    const [replica] = replicas;
    assert.equal(await ask(replica), 200);
    await settled(replica);
    await postgres.sql(state, "DELETE FROM fairlead.objects WHERE name = 'budget:team'");
    await assert.rejects(replica.admin("/budgets/team"), /503.*lost its contents/);

    await postgres.sql(state, "UPDATE fairlead.format SET version = 99");
    await assert.rejects(replica.admin("/keys"), /503.*version 99/);
    await replica.kill();
    await assert.rejects(replica.start(), /version 99.*upgrade the gateway/);
  });
});
