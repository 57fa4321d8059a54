import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { createEngine } from "fairlead";
import { openState } from "fairlead/node";
import { onPath, output, root, scratch } from "../support/process.mjs";

const messages = [{ role: "user", content: "hi" }];

/** Each call costs a dollar, which is also the most that it could. */
const catalogWith = (budgets) => ({
  vendors: { fake: { script: { m: [{ text: "Hello", inputTokens: 0, outputTokens: 100 }] } } },
  models: { m: { vendor: "fake", price: { input: 0, output: 10_000 } } },
  budgets,
  defaults: { maxTokens: 100 },
});

async function open(t, folder, catalog = catalogWith({ team: { ceilingUsd: 2, strict: true } })) {
  const state = await openState(folder);
  t.after(() => state.close());
  const engine = await createEngine({ catalog, state, logger() {} });
  async function ask(request) {
    const result = await engine.run({ model: "m", messages, budget: "team", ...request });
    await engine.flush();
    return result;
  }
  return { state, engine, ask };
}

test("a budget's spend is seen by another connection, and outlasts both", async (t) => {
  const folder = scratch();
  const [one, other] = [await open(t, folder), await open(t, folder)];
  assert.equal((await one.ask()).error, null);
  assert.equal((await other.ask()).error, null);
  assert.equal((await one.ask()).error.class, "budget_exceeded");
  for (const { state } of [one, other]) state.close();
  await assert.rejects(one.engine.budget("team"), /has been closed/);

  const later = await open(t, folder);
  assert.equal((await later.engine.budget("team")).spentUsd, 2);
  await later.engine.resetBudget("team");
  assert.equal((await later.ask()).error, null);
});

test("racing processes spend a strict budget exactly, and every run is recorded", async (t) => {
  const folder = join(scratch(), "new");
  const catalog = catalogWith({ team: { ceilingUsd: 25, strict: true } });
  const program = `
    import { once } from "node:events";
    import { createEngine } from "fairlead";
    import { openState } from "fairlead/node";
    const state = await openState(${JSON.stringify(folder)});
    const engine = await createEngine({ catalog: ${JSON.stringify(catalog)}, state, logger() {} });
    process.send("ready");
    await once(process, "message");
    process.disconnect();
    const ends = [];
    for (let turn = 0; turn < 15; turn++) {
      const result = await engine.run({ model: "m", template: "hi", budget: "team" });
      ends.push(result.error?.class ?? "ok");
    }
    await engine.flush();
    console.log(JSON.stringify(ends));`;
  const options = { cwd: root, stdio: ["ignore", "pipe", "inherit", "ipc"] };
  const racers = [1, 2, 3, 4].map(() =>
    spawn(process.execPath, ["--input-type=module", "-e", program], options),
  );
  t.after(() => racers.map((racer) => racer.kill()));
  const printed = racers.map((racer) => text(racer.stdout));
  await Promise.all(racers.map((racer, at) => Promise.race([once(racer, "message"), printed[at]])));
  for (const racer of racers) racer.send("go");
  const ends = (await Promise.all(printed)).flatMap((line) => JSON.parse(line));
  assert.deepEqual(ends.sort(), [...Array(35).fill("budget_exceeded"), ...Array(25).fill("ok")]);

  const { state, engine } = await open(t, folder, catalog);
  const { spentUsd, reservedUsd } = await engine.budget("team");
  assert.deepEqual([spentUsd, reservedUsd], [25, 0]);
  assert.equal((await state.runs({ limit: 100 })).length, 60);
  assert.equal((await state.runs({ errorClass: "budget_exceeded" })).length, 35);
});

test("records are read back whole by id, and listed in pages without their text", async (t) => {
  const folder = scratch();
  const { ask } = await open(t, folder, catalogWith({ team: { ceilingUsd: 9 } }));
  const long = [{ role: "user", content: "é ".repeat(400_000) }];
  const results = [];
  for (const request of [{ agentId: "a" }, { agentId: "b", messages: long }, { agentId: "a" }]) {
    results.push(await ask(request));
  }
  const { state } = await open(t, folder);
  for (const { id, record } of results) assert.deepEqual(await state.run(id), record);
  assert.equal(await state.run("run_none"), undefined);

  const ids = results.map(({ id }) => id).sort();
  const listed = async (query) => (await state.runs(query)).map(({ id }) => id);
  assert.deepEqual(await listed({ limit: 2 }), [ids[2], ids[1]]);
  assert.deepEqual(await listed({ before: ids[1] }), [ids[0]]);
  const [only, ...rest] = await state.runs({ agentId: "b", model: undefined });
  assert.deepEqual(
    [only.id, only.totalCostUsd, only.messages, only.text, rest],
    [results[1].id, 1, null, null, []],
  );
  await assert.rejects(state.runs({ agent: "a" }), /no filter `agent`/);
});

test("records go when their retention has passed", async (t) => {
  const folder = scratch();
  const catalog = { ...catalogWith({ team: { ceilingUsd: 9 } }), records: { retentionDays: 2 } };
  const old = await (await open(t, folder, catalog)).ask();
  t.mock.timers.enable({ apis: ["Date"], now: Date.now() + 3 * 86_400_000 });
  const { state, ask } = await open(t, folder, catalog);
  assert.ok(await state.run(old.id));
  const { id } = await ask();
  assert.deepEqual(
    (await state.runs()).map((run) => run.id),
    [id],
  );
});

test("each budget has a file of its own inside the folder, whatever its name", async (t) => {
  const folder = scratch();
  const names = ["Team", "team", "../é"];
  const { ask } = await open(
    t,
    folder,
    catalogWith(Object.fromEntries(names.map((name) => [name, { ceilingUsd: 1 }]))),
  );
  for (const budget of names) assert.equal((await ask({ budget })).error, null);
  const files = readdirSync(folder).filter((name) => /^budget.*sqlite$/.test(name));
  assert.equal(new Set(files.map((name) => name.toLowerCase())).size, 3);
});

test("a folder or file that cannot be used is named, and a damaged budget refuses calls", async (t) => {
  const junk = "not a database ".repeat(99);
  await assert.rejects(openState(join(scratch({ file: "" }), "file")), /the state in .*file: EEXIST/);
  await assert.rejects(openState(scratch({ "records-0.sqlite": junk })), /`records:0`: .*not a database/);
  const { state, engine } = await open(t, scratch({ "budget-team.sqlite": junk }));
  const refused = await engine.run({ model: "m", messages, budget: "team" });
  assert.match(refused.error.message, /`budget:team`: .*not a database/);
  await assert.rejects(createEngine({ state, ledger: state.ledger }), /not both/);
  await assert.rejects(createEngine({ state: Promise.resolve(state) }), /await openState/);
});

const node20 = onPath("node").find((node) => execFileSync(node, ["-v"]).toString().startsWith("v20."));

test("on Node 20 the module loads, and openState says what it needs", { skip: !node20 }, async () => {
  const program =
    'import("fairlead/node").then((node) => node.openState("unmade")).catch((e) => console.log(e.message))';
  assert.match(
    await output(node20, ["-e", program], { cwd: root }),
    /^openState needs .*Node 22\.16.*this is Node 20/,
  );
});
