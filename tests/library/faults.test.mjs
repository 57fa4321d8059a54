// Provider faults, over real sockets.
import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { test } from "node:test";
import { inspect } from "node:util";
import { startProvider } from "../support/provider.mjs";
import { collect, KEY, messages, setup } from "./setup.mjs";

const event = (choice) => `data: ${JSON.stringify({ choices: [{ index: 0, delta: {}, ...choice }] })}\n\n`;
const delta = (content) => event({ delta: { content } });
const END = `${event({ finish_reason: "stop" })}data: [DONE]\n\n`;
const sse = (raw, more) => ({ raw, headers: { "content-type": "text/event-stream" }, paceMs: 2, ...more });

for (const ending of ["\r\n", "\n", "\r"]) {
  test(`a stream's lines may end in ${JSON.stringify(ending)}, cut anywhere`, async (t) => {
    const { engine, a } = await setup(t);
    const whole = `: idle\n\n${delta("a")}${delta("b")}${END}`.replaceAll("\n", ending);
    a.play(sse(whole.split(/(?<=[\r\n])/)));
    const { events, text } = await collect(engine.stream({ model: "m", messages }));
    assert.equal(text, "ab");
    assert.deepEqual(
      events.map(({ type }) => type).filter((type) => type !== "usage"),
      ["text", "text", "finish"],
    );
  });
}

test("a stream that is cut ends in an error, and no second answer is appended", async (t) => {
  const { engine, a, b } = await setup(t);
  a.play(sse([delta("The total is 4")]));
  const { text, last, result } = await collect(engine.stream({ model: "m", messages }));
  assert.deepEqual(
    [text, last.type, result.success, result.incomplete],
    ["The total is 4", "error", false, true],
  );
  assert.equal(b.requests.length, 0);
});

const damaged = {
  stalled: [sse([delta("one"), END], { stallAfter: 1 }), /idle|silent/i],
  corrupt: [sse([delta("one"), 'data: {"choi\n\n', END], { stallAfter: 2 }), /malformed|JSON/i],
};
for (const [name, [step, message]] of Object.entries(damaged)) {
  test(`a ${name} stream names its fault and closes the connection`, async (t) => {
    const { engine, a, b } = await setup(t);
    a.play(step);
    const { text, last } = await collect(engine.stream({ model: "m", messages, idleTimeoutMs: 1000 }));
    assert.equal(text, "one");
    assert.match(last.error.message, message);
    assert.equal((await a.requests[0].closed).early, true);
    assert.equal(b.requests.length, 0);
  });

  test(`a ${name} answer that was being collected is replaced whole`, async (t) => {
    const { engine, a } = await setup(t);
    a.play(step);
    assert.equal((await engine.chat({ model: "m", messages, idleTimeoutMs: 1000 })).text, "from B");
  });
}

test("a restartable stream voids what came before", async (t) => {
  const { engine, a, b } = await setup(t);
  a.play({ text: ['{"from":"A', "…"], cutAfter: 1 });
  b.play({ text: '{"by":"B"}' });
  const request = { model: "m", messages, restartable: true, outputType: "object" };
  const { events } = await collect(engine.stream(request));
  const seen = events.filter(({ type }) => type === "partial" || type === "restart");
  assert.deepEqual(
    seen.map(({ type, value }) => value ?? type),
    [{ from: "A" }, "restart", { by: "B" }],
  );
});

for (const raw of ['{"error":{"message":"backend gone","code":503}}', "<html>down</html>"]) {
  test(`a 200 that holds ${raw} is a failure`, async (t) => {
    const { engine, a } = await setup(t);
    a.play({ raw });
    assert.equal((await engine.chat({ model: "m", messages })).text, "from B");
    const alone = await engine.chat({ model: "first", messages, transientRetries: 0 });
    assert.match(alone.error.class, /^(server|unavailable)$/);
  });
}

test("a stream that fails before its first content moves on unseen", async (t) => {
  const { engine, a } = await setup(t);
  a.play(sse([event({ delta: { role: "assistant" } }), 'data: {"error":{"code":"insufficient_quota"}}\n\n']));
  const { events, text, result } = await collect(engine.stream({ model: "m", messages }));
  assert.equal(text, "from B");
  assert.ok(events.every(({ type }) => type !== "error"));
  assert.deepEqual(
    result.attempts.map(({ error }) => error?.class),
    ["no_credit", undefined],
  );
});

for (const way of ["chat", "stream"]) {
  const start = (engine, request) => (way === "chat" ? engine.chat(request) : engine.stream(request).result);

  test(`aborting a ${way} closes the socket and calls nobody else`, async (t) => {
    const { engine, a, b } = await setup(t);
    a.play({ text: "late", delayMs: 30_000 });
    const controller = new AbortController();
    const running = start(engine, { model: "m", messages, signal: controller.signal });
    const request = await a.received();
    controller.abort();
    assert.equal((await running).status, "cancelled");
    assert.equal((await request.closed).early, true);
    assert.equal(a.requests.length + b.requests.length, 1);
    assert.equal(getEventListeners(controller.signal, "abort").length, 0);
  });

  test(`a ${way}'s timeout closes the socket and fails over`, async (t) => {
    const { engine, a } = await setup(t);
    a.play({ text: "late", delayMs: 30_000 });
    const result = await start(engine, { model: "m", messages, timeoutMs: 1000 });
    assert.deepEqual([result.text, result.attempts[0].error.bound], ["from B", "timeout"]);
    assert.equal((await a.requests[0].closed).early, true);
  });

  test(`a ${way} that is already aborted makes no call`, async (t) => {
    const { engine, a } = await setup(t);
    const result = await start(engine, { model: "m", messages, signal: AbortSignal.abort() });
    assert.deepEqual([result.status, result.attempts.length, a.requests.length], ["cancelled", 0, 0]);
  });
}

test("a provider that is always down gets a bounded number of calls", async (t) => {
  const { engine, a, b } = await setup(t);
  a.play({ status: 503 });
  b.play({ status: 503 });
  const result = await engine.chat({ model: "m", messages, retryDelayMs: 1 });
  assert.deepEqual([a.requests.length, b.requests.length, result.attempts.length], [1, 3, 4]);
});

test("a retry waits as long as the provider asks, unless that is too long", async (t) => {
  const { engine, a } = await setup(t);
  const request = { model: "first", messages, retryDelayMs: 1, deadlineMs: 60_000 };
  a.play({ status: 429, headers: { "retry-after-ms": "250" } }, { text: "ok" });
  assert.equal((await engine.chat(request)).text, "ok");
  assert.ok(a.requests[1].at - a.requests[0].at >= 249);
  for (const invalid of ["-1", "later"]) {
    a.play({ status: 429, headers: { "retry-after": invalid } }, { text: "ok" });
    assert.equal((await engine.chat(request)).text, "ok");
  }
  a.play({ status: 429, headers: { "retry-after": "7200" } });
  assert.equal((await engine.chat(request)).error.retryAfterMs, 7_200_000);
  assert.equal(a.requests.length, 1);
});

for (const step of [{ status: 401, error: { message: `rejected ${KEY}` } }, { reset: true }]) {
  test(`a key stays out of results, records and logs after ${Object.keys(step)[0]}`, async (t) => {
    const seen = [];
    const keep = (value) => seen.push(value);
    const { engine, a, log } = await setup(t, { store: { insert: keep, update: keep }, audit: keep });
    a.play(step);
    const result = await engine.chat({
      model: "first",
      messages,
      transientRetries: 0,
      exposeErrorBody: true,
    });
    await engine.flush();
    assert.equal(a.requests[0].headers.authorization, `Bearer ${KEY}`);
    assert.equal(result.success, false);
    assert.doesNotMatch(inspect([result, seen, log], { depth: null, getters: true }), /canary/);
  });
}

test("a key that no header can carry is refused without being quoted", async (t) => {
  const { engine, a } = await setup(t, { env: { A_KEY: "FAKE-canary\n7731" } });
  const result = await engine.chat({ model: "first", messages, transientRetries: 0 });
  assert.deepEqual([result.success, a.requests.length], [false, 0]);
  assert.doesNotMatch(JSON.stringify(result), /canary/);
});

test("a redirect is not followed", async (t) => {
  const { engine, a, b } = await setup(t);
  a.play({ status: 307, headers: { location: `${b.url}/v1/chat/completions` } });
  const result = await engine.chat({ model: "first", messages });
  assert.deepEqual([result.success, a.requests.length, b.requests.length], [false, 1, 0]);
});

test("a failed connection names its cause", async (t) => {
  const gone = await startProvider();
  await gone.close();
  const vendors = { a: gone.vendor("openai-chat"), b: gone.vendor("openai-chat") };
  const { engine } = await setup(t, { catalog: { vendors } });
  const { error } = await engine.chat({ model: "first", messages, transientRetries: 0 });
  assert.equal(error.class, "network");
  assert.match(error.message, /ECONNREFUSED/);
});

test("data is never read as template syntax", async (t) => {
  const { engine, a } = await setup(t);
  const src = "n=$\u007b#list} {{secret}} {% if";
  await engine.run({ model: "m", template: "Review: {{src}}", data: { src, secret: "plum" } });
  assert.equal(a.requests[0].body.messages[0].content, `Review: ${src}`);
});
