// Traps, and memory.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { createEngine } from "fairlead";
import { collect, messages, setup } from "./setup.mjs";

setFlagsFromString("--expose-gc");
const gc = runInNewContext("gc");

let memory;
const { instantiate } = WebAssembly;
WebAssembly.instantiate = async (...args) => {
  const instance = await instantiate(...args);
  memory = instance.exports.memory ?? memory;
  return instance;
};

async function collectGarbage() {
  for (let round = 0; round < 3; round++) {
    await sleep(0);
    gc();
  }
}

test("wasm memory stays flat over runs, with no help from the garbage collector", async () => {
  const reply = { choices: [{ message: { content: "ok" }, finish_reason: "stop" }] };
  const engine = await createEngine({
    env: { OPENAI_API_KEY: "k" },
    fetch: () => Response.json(reply),
    logger() {},
  });
  const long = [{ role: "user", content: "x".repeat(20_000) }];
  const kept = [];
  const batch = async (count) => {
    for (let run = 0; run < count; run++) {
      kept.push(await engine.chat({ model: "openai/gpt-4o-mini", messages: long }));
      await collect(engine.stream({ model: "scripted/echo", messages }));
    }
  };
  await batch(30);
  const before = memory.buffer.byteLength;
  await batch(300);
  assert.ok(kept.every(({ success }) => success));
  assert.ok(memory.buffer.byteLength - before <= 2 ** 17, `it grew by ${memory.buffer.byteLength - before}`);
});

test("an engine that nothing refers to is freed, even if its own callbacks name it", async () => {
  const prompts = { long: { template: "x".repeat(500_000), models: ["scripted/echo"] } };
  const useOnce = async () => {
    const engine = await createEngine({ catalog: { prompts }, logger: () => engine.counters() });
    await engine.chat({ model: "scripted/echo", messages });
  };
  const batch = async (count) => {
    for (let made = 0; made < count; made++) await useOnce().then(collectGarbage);
  };
  await batch(4);
  const before = memory.buffer.byteLength;
  await batch(16);
  assert.ok(memory.buffer.byteLength - before < 3_000_000, `it grew by ${memory.buffer.byteLength - before}`);
});

test("a request past the limit is refused before it takes any wasm memory", async () => {
  const engine = await createEngine({ logger() {} });
  const before = memory.buffer.byteLength;
  const { error } = await engine.run({ model: "scripted/echo", template: "x".repeat(33 * 2 ** 20) });
  assert.match(error.message, /over the limit of 32 MB/);
  assert.ok(memory.buffer.byteLength - before < 2 ** 20);
});

/** The clock is an import that cannot fail, so an error from it tears through wasm as a trap does. */
function trapAtTheClock(t) {
  const clock = t.mock.method(Date, "now", () => {
    clock.mock.restore();
    throw new WebAssembly.RuntimeError("unreachable");
  });
}

test("a trap fails what is pending, releases it, and the next call works", async (t) => {
  const { engine, a } = await setup(t);
  const other = await createEngine();
  const earlier = await engine.chat({ model: "first", messages });
  a.play(
    { text: ["one", "two"], stallAfter: 1 },
    { text: ["one", "two"], stallAfter: 1 },
    { delayMs: 30_000 },
  );
  const timers = () => process.getActiveResourcesInfo().filter((kind) => kind === "Timeout").length;
  const timersBefore = timers();
  const body = JSON.stringify({ model: "first", messages, stream: true });
  const response = await engine.fetch("/v1/chat/completions", { method: "POST", body });
  const streaming = collect(engine.stream({ model: "first", messages }));
  await a.received(2);
  const waiting = engine.chat({ model: "first", messages });
  await a.received(3);

  const trapping = engine.chat({ model: "first", messages, onRunCreated: () => trapAtTheClock(t) });

  const { last, result } = await streaming;
  for (const { error } of [await trapping, await waiting, result, last])
    assert.equal(error.code, "engine_crashed");
  await assert.rejects(response.text(), /crashed/);
  for (const request of a.requests) assert.equal((await request.closed).early, true);
  assert.equal(timers(), timersBefore);

  a.play({ text: "back" });
  assert.equal((await engine.chat({ model: "first", messages })).text, "back");
  assert.equal((await other.chat({ model: "scripted/echo", messages })).success, true);
  assert.equal(earlier.record.messages[0].content[0].text, "hi");
});

test("a trap keeps what a budget has spent, and charges the call that it ended", async (t) => {
  const { engine, a } = await setup(t, { catalog: { budgets: { team: { ceilingUsd: 1 } } } });
  const request = { model: "first", messages, budget: "team", maxTokens: 100 };
  const { costUsd } = await engine.chat(request);
  a.play({ delayMs: 30_000 });
  const waiting = engine.chat(request);
  await a.received();
  const { reservedUsd } = await engine.budget("team");
  const trapping = engine.chat({ model: "first", messages, onRunCreated: () => trapAtTheClock(t) });
  for (const { error } of [await trapping, await waiting]) assert.equal(error.code, "engine_crashed");

  const after = await engine.budget("team");
  assert.ok(costUsd > 0 && reservedUsd > 0);
  assert.deepEqual([after.estimatedUsd, after.reservedUsd], [reservedUsd, 0]);
  assert.equal(after.spentUsd.toFixed(9), (costUsd + reservedUsd).toFixed(9));
});
