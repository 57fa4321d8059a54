// How a stream and its consumer keep pace, through `engine.stream` and `engine.fetch`.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as turn } from "node:timers/promises";
import { collect, messages, setup } from "./setup.mjs";

const CHUNKS = 2000;
const post = { method: "POST", body: JSON.stringify({ model: "first", messages, stream: true }) };
const stalling = { text: ["one", "two"], stallAfter: 1 };

/** A provider that writes only when it is read, and counts its writes. */
function onDemand() {
  const source = { written: 0 };
  const encoder = new TextEncoder();
  const pull = (controller) => {
    const choice =
      ++source.written > CHUNKS ? { delta: {}, finish_reason: "stop" } : { delta: { content: "x" } };
    controller.enqueue(encoder.encode(`data: ${JSON.stringify({ choices: [{ index: 0, ...choice }] })}\n\n`));
    if (source.written > CHUNKS) controller.close();
  };
  source.fetch = () =>
    new Response(new ReadableStream({ pull }), { headers: { "content-type": "text/event-stream" } });
  return source;
}

test("a stream that nobody reads still gives its result, and its events later", async (t) => {
  const { engine } = await setup(t, { fetch: onDemand().fetch });
  const stream = engine.stream({ model: "first", messages });
  assert.equal((await stream.result).text.length, CHUNKS);
  assert.equal((await collect(stream)).text.length, CHUNKS);
});

test("a slow consumer holds the provider back, and loses nothing", async (t) => {
  const source = onDemand();
  const { engine } = await setup(t, { fetch: source.fetch });
  const stream = engine.stream({ model: "first", messages });
  await stream[Symbol.asyncIterator]().next();
  await turn();
  assert.ok(source.written < CHUNKS / 4, `${source.written} chunks were read`);
  assert.equal((await collect(stream)).text.length, CHUNKS - 1);
});

test("waiting for the result in the middle of the events does not deadlock", async (t) => {
  const { engine } = await setup(t, { fetch: onDemand().fetch });
  const stream = engine.stream({ model: "first", messages });
  await stream[Symbol.asyncIterator]().next();
  await turn();
  assert.equal((await stream.result).status, "completed");
});

test("leaving the loop cancels the run and closes the socket", async (t) => {
  const { engine, a } = await setup(t);
  a.play(stalling);
  const stream = engine.stream({ model: "m", messages });
  for await (const event of stream) if (event.type === "text") break;
  assert.equal((await stream.result).status, "cancelled");
  assert.equal((await a.requests[0].closed).early, true);
});

test("a slow reader of engine.fetch holds the provider back, and loses nothing", async (t) => {
  const source = onDemand();
  const { engine } = await setup(t, { fetch: source.fetch });
  const response = await engine.fetch("/v1/chat/completions", post);
  await turn();
  assert.ok(source.written < 10, `${source.written} chunks were read`);
  assert.equal((await response.text()).match(/"x"/g).length, CHUNKS);
});

test("cancelling engine.fetch's body closes the socket", async (t) => {
  const { engine, a } = await setup(t);
  a.play(stalling);
  await (await engine.fetch(new Request("http://localhost/v1/chat/completions", post))).body.cancel();
  assert.equal((await a.requests[0].closed).early, true);
});

test("aborting engine.fetch rejects as fetch does, before the reply and during it", async (t) => {
  const { engine, a } = await setup(t);
  for (const step of [{ text: "late", delayMs: 30_000 }, stalling]) {
    a.play(step);
    const controller = new AbortController();
    const responding = engine.fetch("/v1/chat/completions", { ...post, signal: controller.signal });
    const reading = responding.then((response) => response.text());
    await (step === stalling ? responding : a.received());
    controller.abort();
    await assert.rejects(reading, { name: "AbortError" });
    assert.equal((await a.requests[0].closed).early, true);
  }
});
