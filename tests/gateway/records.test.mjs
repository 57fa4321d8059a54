import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { eventually } from "../support/gateway.mjs";
import { CHAT, everyPage, hello, inStorage, onReleasedState, rig, times } from "./support.mjs";

const saying = (content, more) => hello({ messages: [{ role: "user", content }], ...more });

/** Sends a request, and returns its run once that has been saved. */
async function run(gateway, body, options) {
  const response = await gateway.post(CHAT, body, options);
  await response.text();
  return eventually(async () => {
    const saved = await gateway.admin(`/runs/${response.headers.get("x-fairlead-run-id")}`);
    assert.notEqual(saved.status, "running");
    return saved;
  });
}

test("runs, audit and stats", async (t) => {
  const clients = { ann: { keyEnv: "ANN" }, "b&b": { keyEnv: "BOB" } };
  const { provider, gateway } = await rig(t, {
    route: { models: ["m", "spare"] },
    catalog: { clients },
    env: { ANN: "ann", BOB: "bob" },
    instances: 3,
  });
  provider.play(({ body }) => {
    if (body.user === "bad") return { status: 400, error: { message: "cannot parse CANARY" } };
    return body.user === "down" && body.model === "api-m" ? { status: 503 } : { text: "CANARY" };
  });
  const runs = [];
  for (let index = 0; index < 12; index++) {
    const body = saying("CANARY", { user: ["good", "bad", "down"][index % 3] });
    runs.unshift(await run(gateway, body, { key: index % 2 ? "bob" : "ann", instance: index % 3 }));
  }
  const ids = (list) => list.map((run) => run.id);

  await t.test("are paged newest first under any mix of filters", async () => {
    const filters = {
      "": () => true,
      "status=failed": (run) => run.status === "failed",
      "client=b%26b&model=spare": (run) => run.agentId === "b&b" && run.model === "spare",
      "client=ann&errorClass=invalid_request&prompt=chat": (run) => run.agentId === "ann" && run.error,
      [`from=${runs[7].startedAt}&to=${new Date(runs[2].startedAt).toISOString()}`]: (_, at) =>
        at >= 2 && at <= 7,
    };
    for (const [query, matches] of Object.entries(filters)) {
      assert.ok(runs.some(matches));
      assert.deepEqual(
        ids(await everyPage(gateway, `/runs?limit=2&${query}`)),
        ids(runs.filter(matches)),
        query,
      );
    }
    assert.deepEqual((await gateway.admin("/runs?client=' OR 1=1 --")).data, []);
    assert.equal((await everyPage(gateway, "/audit?limit=3&type=model.error&model=m")).length, 8);
  });

  await t.test("refuse a filter that they do not know", async () => {
    await assert.rejects(gateway.admin("/runs?staus=failed"), /400.*did you mean `status`/);
    await assert.rejects(gateway.admin("/runs?status=error"), /400.*one of running/);
    await assert.rejects(gateway.admin("/stats?from=yesterday"), /400.*RFC 3339/);
    await assert.rejects(gateway.admin("/runs/run_0"), /404/);
  });

  await t.test("are summed by model, client and day", async () => {
    const byModel = (await gateway.admin("/stats?groupBy=model")).data;
    const counts = (row) => [
      row.model,
      row.runs,
      row.errors,
      row.attempts,
      row.failovers,
      row.outputTokens,
      row.spendUsd,
    ];
    assert.deepEqual(byModel.map(counts), [
      ["m", 4, 0, 12, 8, 20, 0.00028],
      ["spare", 8, 4, 8, 0, 20, 0.00028],
    ]);
    const { total, data } = await gateway.admin("/stats?client=ann&groupBy=day,client");
    assert.deepEqual(
      [total.runs, data.at(-1).client, data.at(-1).day],
      [6, "ann", new Date(runs[1].startedAt).toISOString().slice(0, 10)],
    );
    const durations = runs.filter((run) => run.agentId === "ann").map((run) => run.durationMs);
    assert.equal(total.meanLatencyMs, Math.floor(durations.reduce((sum, ms) => sum + ms) / 6));
    assert.ok(
      total.p50LatencyMs <= total.p95LatencyMs && total.p95LatencyMs <= Math.max(25, ...durations) * 2.5,
    );
    assert.equal((await everyPage(gateway, "/stats?groupBy=model,client&limit=3")).length, 4);
    assert.equal((await gateway.admin("/stats?to=2020-01-01")).total.runs, 0);
  });

  await t.test("hold no message text, even where a provider quoted it", () => {
    const stored = globSync(`${gateway.state}/**/*.sqlite*`)
      .map((path) => readFileSync(path, "latin1"))
      .join();
    assert.ok(stored.includes(runs[0].id));
    assert.ok(!stored.includes("CANARY"));
  });
});

test("made-up model names fill only so many groups of the stats, and leave room for real ones", async (t) => {
  const { provider, gateway } = await rig(t, { catalog: { records: { shards: 1 } } });
  provider.play(({ body }) => (body.model === "api-m" ? { text: "ok" } : { status: 404 }));
  await times(70, (index) => run(gateway, hello({ model: `lab/made-up-${index}` })));
  await run(gateway, hello());
  const { data, total } = await gateway.admin("/stats?groupBy=model");
  const runsOf = (name) => data.find((row) => row.model === name).runs;
  assert.deepEqual([data.length, runsOf("other"), runsOf("m"), total.runs], [52, 20, 1, 71]);
});

test("a record that is larger than a row is kept whole", async (t) => {
  const { gateway } = await rig(t, { catalog: { records: { content: true } } });
  const text = 'é"\u{1F600}\n'.repeat(500_000);
  const saved = await run(gateway, saying(text));
  assert.ok(JSON.stringify(saved.messages).includes(JSON.stringify(text)));
  assert.equal(saved.text, "ok");
  const [listed] = (await gateway.admin("/runs")).data;
  assert.deepEqual([listed.id, listed.messages, listed.attempts.length], [saved.id, null, 1]);
});

test("what has outlived its retention is deleted, and still counts in the stats", async (t) => {
  const { gateway } = await rig(t, { catalog: { records: { content: true, retentionDays: 2, shards: 1 } } });
  const [old, recent] = [await run(gateway, hello()), await run(gateway, hello())];
  // Real runs would have been added to the stats long before they were this old.
  await gateway.admin("/stats");
  await gateway.kill();
  const now = Date.now();
  const aged = (days) => (now - days * 86_400_000).toString(16).padStart(12, "0");
  inStorage(gateway, "records", (db) => {
    for (const [{ id }, days] of [
      [old, 3],
      [recent, 1],
    ]) {
      const renamed = `substr(id, 1, 4) || '${aged(days)}' || substr(id, 17)`;
      db.exec(`UPDATE runs SET position = 0x${aged(days)} * 2048 WHERE id = '${id}'`);
      for (const table of ["runs", "parts"])
        db.exec(`UPDATE ${table} SET id = ${renamed} WHERE id = '${id}'`);
      db.exec(`UPDATE audit SET id = ${renamed} WHERE parent = '${id}'`);
    }
  });
  await gateway.start();
  const latest = await run(gateway, hello());
  await eventually(async () =>
    assert.deepEqual(
      (await gateway.admin("/runs")).data.map((run) => run.id),
      [latest.id, recent.id],
    ),
  );
  assert.equal((await gateway.admin("/audit")).data.length, 2);
  assert.equal((await gateway.admin("/stats")).total.runs, 3);
  await gateway.kill();
  assert.deepEqual(
    inStorage(gateway, "records", (db) => db.prepare("SELECT count(*) n FROM parts").get().n),
    [2],
  );
});

for (const [version, undoing, runsCounted] of [
  [1, "DROP TABLE rollups", 1],
  [2, "DROP INDEX rollups_by_client", 8],
  [3, "", 8],
]) {
  test(`a store of version ${version} is migrated with all that it holds`, async (t) => {
    const { gateway, expected } = await onReleasedState(t, (folder) =>
      inStorage(folder, "records", (db) => db.exec(`${undoing}; UPDATE versions SET version = ${version}`)),
    );
    const { answers } = expected;
    assert.deepEqual(await gateway.admin("/audit"), answers["/audit"]);
    const [lost, before] = answers["/runs"].data;
    assert.deepEqual(await gateway.admin(`/runs/${before.id}`), answers[`/runs/${before.id}`]);
    assert.equal((await gateway.admin(`/runs/${lost.id}`)).startedAt, lost.startedAt);
    const { spentUsd, estimatedUsd } = await gateway.admin("/budgets/team");
    assert.equal(Math.round((spentUsd - estimatedUsd) * 1e6), 210);
    assert.equal((await gateway.post(CHAT, hello(), { key: expected.keys.revoked })).status, 401);
    await run(gateway, hello());
    // The run that was in flight counts once its lease has run out, which depends on today's date.
    const { total } = await gateway.admin("/stats?from=2020-01-01&to=2200-01-01");
    assert.equal(total.runs - (await gateway.admin("/runs?errorClass=unknown")).data.length, runsCounted);
  });
}

test("a broken store fails no reply, and a save that fails halfway leaves nothing", async (t) => {
  const { gateway } = await rig(t, { catalog: { records: { shards: 1 } } });
  await run(gateway, hello());
  await gateway.kill();
  inStorage(gateway, "records", (db) => db.exec("DROP TABLE audit"));
  await gateway.start();
  assert.equal((await gateway.post(CHAT, hello())).status, 200);
  await eventually(() => assert.match(gateway.log, /were not saved: .*no such table/));
  assert.equal((await gateway.admin("/runs?status=completed")).data.length, 1);
  await assert.rejects(gateway.admin("/audit"), /503/);
});
