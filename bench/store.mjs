// The stored state at scale: admin reads with 100,000 and with 1,000,000 runs, and one budget's throughput.
// Build first (make build), then: node bench/store.mjs. It needs about 3 GB in the temporary folder.
import assert from "node:assert/strict";
import { cpus, loadavg } from "node:os";
import { CHAT, hello, inStorage, times } from "../tests/gateway/support.mjs";
import { eventually, startGateway } from "../tests/support/gateway.mjs";

const [SHARDS, CLIENTS, MODELS, DAYS, USERS] = [4, 50, 8, 20, 10];
const DAY_MS = 86_400_000;

const catalog = {
  vendors: { scripted: {} },
  models: { m: { offerings: [{ vendor: "scripted", apiName: "echo", price: { input: 2, output: 10 } }] } },
  routes: { chat: { models: ["m"] }, paid: { models: ["m"], budget: "team" } },
  budgets: { team: { ceilingUsd: 1000 } },
  records: { shards: SHARDS },
};

const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];

/**
 * Writes runs `from` to `to` straight into the stopped gateway's shards, as copies of one that it saved.
 * One in 97 has failed. The rollups have a row for every day, model and client, and each of its users.
 */
function fill(gateway, body, from, to) {
  const start = Date.now() - DAYS * DAY_MS;
  let shard = 0;
  inStorage(gateway, "records", (db) => {
    const numbers = (first, last, step) =>
      `WITH RECURSIVE n(i) AS (SELECT ${first} UNION ALL SELECT i + ${step} FROM n WHERE i + ${step} < ${last})`;
    const [client, model] = [`'client' || (i % ${CLIENTS})`, `'model' || (i / ${CLIENTS} % ${MODELS})`];
    const columns = db.prepare("SELECT name FROM pragma_table_info('rollups') WHERE pk = 0").all();
    const counts = columns.map(({ name }) => name);
    const groups = CLIENTS * MODELS;
    const labels = (user) => `json_object('user', 'user' || (${user} % ${USERS}))`;
    db.exec(`PRAGMA synchronous = OFF; BEGIN;
      ${numbers(0, groups * 2, 1)} INSERT OR IGNORE INTO facets SELECT 1000 + i, 'runs',
        json_object('client', ${client}, 'model', ${model}, 'status', iif(i < ${groups}, 'completed', 'failed')) FROM n;
      ${numbers(0, groups * DAYS * USERS, 1)} INSERT OR IGNORE INTO rollups (day, model, client, labels, ${counts})
        SELECT date(${Math.floor(start / 1000)} + i / ${groups * USERS} * 86400, 'unixepoch'), ${model}, ${client},
          ${labels(`i / ${groups}`)}, ${counts.map(() => 1)} FROM n;`);
    const id = `printf('run_%012x%016x', ${start} + i * ${(DAYS * DAY_MS) / 1_000_000}, i)`;
    const facet = `1000 + i / ${SHARDS} % ${groups} + iif(i % 97, 0, ${groups})`;
    const position = `(${start} + i * ${(DAYS * DAY_MS) / 1_000_000}) * 2048`;
    const row = `${position}, ${id}, 0, ${facet}, ${labels("i / 7")}, NULL, NULL, 0, NULL, json_set(?, '$.id', ${id})`;
    const insert = `INSERT INTO runs SELECT ${row} FROM n`;
    db.prepare(`${numbers(from + shard++, to, SHARDS)} ${insert}`).run(body);
    db.exec("UPDATE metadata SET counted_through = (SELECT max(position) FROM runs); COMMIT");
  });
  assert.equal(shard, SHARDS);
}

async function readTimes() {
  const reads = {
    "newest page": ["/runs", 50],
    "one client": ["/runs?client=client7", 50],
    "failed runs": ["/runs?status=failed", 50],
    "client, model and status": ["/runs?client=client7&model=model3&status=failed&limit=1", 1],
    "no match": ["/runs?client=client7&status=cancelled", 0],
    "one user": ["/runs?user=user3", 50],
    "a user with no runs": ["/runs?user=nobody", 0],
    "stats by user": ["/stats?groupBy=user", USERS + 1],
    "stats by model": ["/stats?groupBy=model", MODELS + 1],
  };
  const gateway = await startGateway({ catalog });
  try {
    const id = (await gateway.post(CHAT, hello())).headers.get("x-fairlead-run-id");
    const body = JSON.stringify(await eventually(() => gateway.admin(`/runs/${id}`)));
    // This adds the run to the rollups, which `fill` then marks as up to date.
    await gateway.admin("/stats");
    const table = {};
    for (const [from, to] of [
      [0, 100_000],
      [100_000, 1_000_000],
    ]) {
      await gateway.kill();
      fill(gateway, body, from, to);
      await gateway.start();
      for (const [name, [path, rows]] of Object.entries(reads)) {
        const durations = [];
        for (let round = 0; round < 21; round++) {
          const began = performance.now();
          assert.equal((await gateway.admin(path)).data.length, rows, path);
          durations.push(performance.now() - began);
        }
        table[name] = { ...table[name], [`${to} runs, ms`]: Math.round(median(durations)) };
      }
    }
    console.table(table);
  } finally {
    await gateway.close();
  }
}

async function throughput() {
  const gateway = await startGateway({ catalog: { ...catalog, records: { enabled: false } } });
  const rate = async (model, each) => {
    const began = performance.now();
    await times(64, async () => {
      for (let sent = 0; sent < each; sent++) {
        const response = await gateway.post(CHAT, hello({ model }));
        assert.equal((await response.json()).choices[0].message.content, "[scripted] hi");
      }
    });
    return Math.round((64 * each) / ((performance.now() - began) / 1000));
  };
  try {
    await rate("paid", 5);
    console.table({
      "requests a second": { "no budget": await rate("chat", 50), "one budget": await rate("paid", 50) },
    });
    const { spentUsd, reservedUsd } = await gateway.admin("/budgets/team");
    assert.deepEqual([Math.round(spentUsd * 1e6), reservedUsd], [64 * 55 * 42, 0]);
  } finally {
    await gateway.close();
  }
}

await readTimes();
await throughput();
console.log(`${cpus().length} cores (${cpus()[0].model}), load average ${loadavg()[0].toFixed(1)}`);
