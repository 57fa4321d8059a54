// Damaged and full storage, and how much is written to it.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { test } from "node:test";
import { objectFile } from "../../js/cli/serve/state.ts";
import { eventually } from "../support/gateway.mjs";
import { workerOnly } from "../support/host.mjs";
import { execute, scratch } from "../support/process.mjs";
import { CHAT, hello, inStorage, onReleasedState, rig } from "./support.mjs";

const paying = {
  budgets: { team: { ceilingUsd: 50, period: "month" } },
  clients: { test: { keyEnv: "TEST_CLIENT_KEY", budget: "team" } },
};
const readyz = (gateway) => fetch(`${gateway.url}/readyz`, { headers: { "x-api-key": gateway.adminKey } });

test("a ledger that was cut short is refused by name, and left as it is", async (t) => {
  const { gateway } = await rig(t, { catalog: paying });
  await gateway.post(CHAT, hello());
  await gateway.kill();
  const file = objectFile(gateway.state, "budget:team");
  for (const [path, bytes] of [
    [file, 0],
    [file, 100],
    [`${file}-wal`, 0],
  ]) {
    const whole = readFileSync(path);
    truncateSync(path, bytes);
    await assert.rejects(gateway.start(), (error) =>
      error.message.includes(`${file} held the spend of budget \`team\``),
    );
    assert.equal(statSync(path).size, bytes);
    writeFileSync(path, whole);
  }
  await gateway.start();
  assert.equal((await gateway.admin("/budgets/team")).spentUsd, 0.00007);

  await gateway.kill();
  for (const path of [file, `${file}-wal`]) rmSync(path);
  await gateway.start();
  assert.equal((await gateway.admin("/budgets/team")).spentUsd, 0);
});

test("so is the ledger of a budget that the catalog does not name", async (t) => {
  const { gateway } = await rig(t);
  await gateway.admin("/budgets/search", { method: "PUT", body: { ceilingUsd: 5 } });
  const { key } = await gateway.admin("/keys", { method: "POST", body: { name: "app", budget: "search" } });
  assert.equal((await gateway.post(CHAT, hello(), { key })).status, 200);
  await gateway.kill();
  const file = objectFile(gateway.state, "budget:search");
  truncateSync(file, 0);
  await assert.rejects(gateway.start(), (error) => error.message.includes(`${file} held the spend`));
});

test("a corrupt shard is a named gap, the other answers, and the gateway is not ready", async (t) => {
  let file;
  const { gateway, expected } = await onReleasedState(t, ({ state }) => {
    // Closing a database moves its write-ahead log into it.
    inStorage({ state }, "records", () => {});
    file = objectFile(state, "records:1");
    writeFileSync(file, readFileSync(file).fill(0x55, 0, 8192));
  });
  const { data, gaps } = await gateway.admin("/runs");
  assert.ok(data.length > 0 && data.length < expected.answers["/runs"].data.length);
  assert.ok(gaps.length === 1 && gaps[0].includes(basename(file)), gaps);
  assert.deepEqual((await gateway.admin("/stats")).gaps.length, 1);
  const reply = await readyz(gateway);
  assert.equal(reply.status, 503);
  assert.ok((await reply.json()).problems[0].includes(basename(file)));
  assert.equal((await gateway.post(CHAT, hello())).status, 200);
});

const inOwnMounts = ["--map-root-user", "--mount"];
const canMount =
  spawnSync("unshare", [...inOwnMounts, "mount", "-t", "tmpfs", "tmpfs", scratch()]).status === 0;

test("on a full disk, calls are refused and the gateway is not ready", { skip: !canMount }, async () => {
  const state = scratch();
  const script = `import { writeFileSync } from "node:fs";
    import { CHAT, hello, rig } from ${JSON.stringify(import.meta.resolve("./support.mjs"))};
    const cleanups = [];
    const { provider, gateway } = await rig({ after: (cleanup) => cleanups.push(cleanup) },
      { catalog: ${JSON.stringify(paying)}, state: "${state}/state" });
    const statuses = async () => [(await gateway.post(CHAT, hello())).status, (await fetch(gateway.url + "/readyz")).status];
    const before = await statuses();
    try { writeFileSync("${state}/filler", Buffer.alloc(8 << 20)); } catch {}
    console.log(JSON.stringify([before, await statuses(), provider.requests.length]));
    for (const cleanup of cleanups) await cleanup();`;
  const shell = 'mount -t tmpfs -o size=4m tmpfs "$0" && exec "$1" --input-type=module';
  const run = await execute("unshare", [...inOwnMounts, "sh", "-c", shell, state, process.execPath], {
    input: script,
  });
  assert.equal(run.stdout.trim(), "[[200,200],[503,503],1]", run.stderr);
});

/** Counts rows as Cloudflare bills them: by each statement's `rowsWritten`, and one for each alarm set. */
const counting = `import { createGateway, FairleadState as State, isIdle } from "./gateway.js";
  import catalog from "./catalog.txt";
  const gateway = createGateway(catalog);
  let rows = 0;
  export class FairleadState extends State {
    constructor(state, env) {
      super(state, env);
      const { storage } = state, exec = storage.sql.exec.bind(storage.sql), setAlarm = storage.setAlarm.bind(storage);
      storage.setAlarm = (at) => (rows++, setAlarm(at));
      storage.sql.exec = (...args) => {
        const cursor = exec(...args), all = [...cursor.raw()];
        rows += cursor.rowsWritten;
        return { raw: () => all };
      };
    }
  }
  export default { async fetch(request, env, context) {
    if (!request.url.endsWith("/rows")) return gateway.fetch(request, env, context);
    while (!isIdle()) await scheduler.wait(10);
    return Response.json(rows);
  } };`;

test(
  "a lone request with a budget, a record and an audit event writes at most 8 rows",
  workerOnly,
  async (t) => {
    const { provider, gateway } = await rig(t, {
      entry: counting,
      catalog: { ...paying, records: { shards: 1 } },
    });
    const { key } = await gateway.admin("/keys", {
      method: "POST",
      body: { name: "limited", budget: "team", requestsPerMinute: 99 },
    });
    const rows = async () => (await fetch(`${gateway.url}/rows`)).json();
    async function rowsOfOne(options) {
      const before = await rows();
      // Long enough to be saved as running, as every real call is.
      provider.play({ text: "ok", delayMs: 300 });
      await (await gateway.post(CHAT, hello({ stream: true }), options)).text();
      return (await rows()) - before;
    }
    // The first of each kind also makes tables and facets.
    for (const options of [{}, { key }]) await rowsOfOne(options);
    const written = [await rowsOfOne(), await rowsOfOne({ key })];
    t.diagnostic(`rows written: ${written[0]}, and ${written[1]} with a rate limit`);
    assert.ok(written[0] >= 5 && Math.max(...written) <= 8, `${written}`);
    await eventually(async () => assert.equal((await gateway.admin("/stats")).total.runs, 4));
  },
);
