import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { AbstractChat, DefaultChatTransport } from "ai";
import { tool } from "fairlead";
import { readStream } from "fairlead/client";
import { z } from "zod";
import { messages, setup } from "./setup.mjs";

const call = (name, args, id) => ({ id, name, arguments: args });
const parameters = z.object({ id: z.string() });
const lookup = tool({ name: "lookup", parameters, execute: () => ({ status: "shipped" }) });
const broken = tool({ name: "broken", execute: () => Promise.reject(new Error("db-7 is down")) });
const refund = tool({ name: "refund", parameters, needsApproval: true, execute: () => "done" });
const read = (response) => Array.fromAsync(readStream(response));

/** The class behind `useChat`, with plain state in place of React's. */
async function chatWith(respond) {
  const state = {
    status: "ready",
    messages: [],
    pushMessage: (message) => state.messages.push(message),
    popMessage: () => state.messages.pop(),
    replaceMessage: (index, message) => state.messages.splice(index, 1, message),
    snapshot: structuredClone,
  };
  const chat = new AbstractChat({
    state,
    transport: new DefaultChatTransport({ fetch: async () => respond() }),
  });
  await chat.sendMessage({ text: "hi" });
  return chat;
}

const shown = (chat) =>
  chat.lastMessage.parts.map(({ type, state, text, output, errorText }) =>
    [type, state, text, errorText, output && JSON.stringify(output)].filter(Boolean).join(" "),
  );

test("the reader gives text, partial values and the value, however the bytes are cut", async (t) => {
  const { engine, a } = await setup(t);
  a.play({ toolCalls: [call("lookup", { id: "7" }, "c1")] }, { text: ['{"answer":"Pe', 'rú\\n"}'] });
  const schema = z.object({ answer: z.string(), seen: z.boolean().default(true) });
  const response = engine.stream({ model: "m", messages, tools: [lookup], schema }).toResponse();
  assert.equal(response.headers.get("content-type"), "text/event-stream");
  const bytes = await response.bytes();
  const events = await read(new Response(ReadableStream.from([...bytes].map((byte) => Uint8Array.of(byte)))));
  assert.deepEqual(events.slice(0, 3), [
    { type: "tool_call", id: "c1", name: "lookup" },
    { type: "tool_result", id: "c1", name: "lookup", isError: false },
    { type: "step" },
  ]);
  assert.equal(events.map(({ text = "" }) => text).join(""), '{"answer":"Perú\\n"}');
  assert.deepEqual(events.findLast(({ type }) => type === "partial").value, { answer: "Perú\n" });
  assert.deepEqual(events.at(-1).value, { answer: "Perú\n", seen: true });
  assert.equal((await read(new Response(bytes.subarray(0, -9)))).at(-1).error.class, "network");
});

for (const format of ["fairlead", "ai-sdk"]) {
  test(`${format}: nothing is sent of the record, the provider or an error's text`, async (t) => {
    const { engine, a } = await setup(t);
    a.play(
      { toolCalls: [call("broken", {}, "c1")] },
      { status: 401, error: { message: "account acct-9 is closed" } },
    );
    const stream = engine.stream({ model: "first", messages, tools: [broken] });
    const body = await stream.toResponse({ format }).text();
    const result = await stream.result;
    assert.match(result.error.message, /acct-9/);
    assert.match(body, /could not be completed/);
    assert.doesNotMatch(body, /acct-9|db-7|401|authentication|first|vendor|usage|cost|run_/i);
  });

  test(`${format}: a reader that leaves cancels the run and its tool`, async (t) => {
    const { engine, a } = await setup(t);
    a.play({ toolCalls: [call("slow", {}, "c1")] });
    const started = Promise.withResolvers();
    const execute = (_, { signal }) => {
      started.resolve(signal);
      return once(signal, "abort");
    };
    const stream = engine.stream({ model: "m", messages, tools: [{ name: "slow", execute }] });
    const { body } = stream.toResponse({ format });
    const signal = await started.promise;
    await body.cancel();
    assert.equal((await stream.result).status, "cancelled");
    assert.deepEqual([signal.aborted, a.requests.length], [true, 1]);
  });
}

test("leaving the reader's loop cancels the run, and a failed request is an error event", async (t) => {
  const { engine } = await setup(t, {
    catalog: { vendors: { a: { script: { "*": [{ text: "a b", hang: true }] } }, b: { script: {} } } },
  });
  const stream = engine.stream({ model: "first", messages });
  for await (const _ of readStream(stream.toResponse())) break;
  assert.equal((await stream.result).status, "cancelled");
  assert.throws(() => stream.toResponse(), /already being read/);
  assert.match((await read(new Response("no", { status: 502 })))[0].error.message, /status 502/);
  assert.equal((await read(Promise.reject(new TypeError("offline"))))[0].error.class, "network");
});

test("the reader imports nothing", () => {
  assert.doesNotMatch(
    readFileSync(new URL(import.meta.resolve("fairlead/client")), "utf8"),
    /^import |import\(/m,
  );
});

test("the AI SDK's client shows each step, with good, failed and rejected calls", async (t) => {
  const { engine, a } = await setup(t);
  const toolCalls = [call("lookup", { id: "7" }, "c1"), call("broken", {}, "c2")];
  a.play(
    { text: "Looking.", toolCalls },
    { toolCalls: [call("lookup", { id: 7 }, "c3")] },
    { text: "It shipped." },
  );
  const request = { model: "m", messages, tools: [lookup, broken] };
  const chat = await chatWith(() => engine.stream(request).toResponse({ format: "ai-sdk" }));
  assert.deepEqual([chat.status, chat.error], ["ready", undefined]);
  assert.deepEqual(shown(chat), [
    "step-start",
    "text done Looking.",
    'tool-lookup output-available {"status":"shipped"}',
    "tool-broken output-error The tool call failed.",
    "step-start",
    "tool-lookup output-error The tool call failed.",
    "step-start",
    "text done It shipped.",
  ]);
});

test("the AI SDK's client is told of a pause, a restart and a failure", async (t) => {
  const { engine, a } = await setup(t);
  const ask = (request, on = engine) =>
    chatWith(() => on.stream({ model: "first", messages, ...request }).toResponse({ format: "ai-sdk" }));
  a.play({ toolCalls: [call("refund", { id: "7" }, "c1"), call("locate", {}, "c2")] });
  const paused = await ask({ tools: [refund, { name: "locate" }] });
  assert.deepEqual(shown(paused), [
    "step-start",
    "tool-locate input-available",
    "tool-refund approval-requested",
  ]);

  const models = ["scripted/cut", "scripted/echo"];
  const restarted = await ask({ model: undefined, models, restartable: true });
  assert.deepEqual(shown(restarted), ["step-start", "text done [scripted] hi"]);

  a.play({ status: 400 });
  const failed = await ask({});
  assert.deepEqual([failed.status, failed.error.message], ["error", "The answer could not be completed."]);
});
