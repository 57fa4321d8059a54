import assert from "node:assert/strict";
import { test } from "node:test";
import { embed, embedMany, generateText, jsonSchema, Output, stepCountIs, streamText, tool } from "ai";
import { createFairlead, RunFailedError } from "fairlead/ai-sdk";
import { z } from "zod";
import { protocols } from "../support/provider.mjs";
import { setup } from "./setup.mjs";

globalThis.AI_SDK_LOG_WARNINGS = false;

async function modelOn(t, options, name = "m") {
  const { engine, ...providers } = await setup(t, options);
  return { model: createFairlead(engine)(name), ...providers };
}

const ways = { generateText, streamText: async (options) => streamText(options) };

for (const [name, generate] of Object.entries(ways)) {
  test(`${name} fails over, and reports usage and cost`, async (t) => {
    const { model, a, b } = await modelOn(t);
    a.play({ status: 503 });
    b.play({ text: ["Par", "is"], usage: { input: 100, cacheRead: 10_000, output: 200 } });
    const result = await generate({ model, system: "Be brief.", prompt: "France?", temperature: 0 });
    assert.deepEqual([await result.text, await result.finishReason], ["Paris", "stop"]);
    const { inputTokens, outputTokens, inputTokenDetails } = await result.usage;
    assert.deepEqual([inputTokens, outputTokens, inputTokenDetails.cacheReadTokens], [10_100, 200, 10_000]);
    assert.equal((await result.providerMetadata).fairlead.totalCostUsd, 0.0042);
    assert.deepEqual(
      [b.requests[0].body.temperature, b.requests[0].body.messages[0].content],
      [0, "Be brief."],
    );
  });

  for (const protocol of protocols) {
    test(`${name} carries tools and signed reasoning over two turns of ${protocol}`, async (t) => {
      const { model, a } = await modelOn(t, { protocol }, "first");
      const toolCalls = [{ id: "call_1", name: "weather", arguments: { city: "Oslo" } }];
      a.play({ reasoning: ["check ", "the sky"], signature: "c2lnLTE=", toolCalls }, { text: "Take a hat." });
      const weather = tool({
        inputSchema: z.object({ city: z.string() }),
        execute: ({ city }) => `sunny in ${city}`,
      });
      const result = await generate({ model, prompt: "Hat?", tools: { weather }, stopWhen: stepCountIs(2) });
      assert.equal(await result.text, "Take a hat.");
      const [first] = await result.steps;
      assert.deepEqual([first.reasoningText, first.finishReason], ["check the sky", "tool-calls"]);
      assert.match(a.requests[1].text, /sunny in Oslo/);
      if (protocol !== "openai-chat") assert.match(a.requests[1].text, /"c2lnLTE="/);
    });
  }

  test(`${name} gives structured output, transformed once, from any schema`, async (t) => {
    const { model, a } = await modelOn(t);
    const schemas = [
      z.object({ team: z.string().transform((team) => `${team}!`) }),
      jsonSchema({ type: "object", properties: { team: { type: "string", pattern: "(.)\\1" } } }),
    ];
    for (const [at, schema] of schemas.entries()) {
      a.play({ text: ['{"team":', '"billing"}'] });
      const result = await generate({ model, prompt: "Classify.", output: Output.object({ schema }) });
      assert.deepEqual(await result.output, { team: ["billing!", "billing"][at] });
      assert.equal(a.requests[0].body.response_format.type, "json_schema");
    }
  });

  test(`${name} reports a refusal as a content filter`, async (t) => {
    const { model, a } = await modelOn(t, { protocol: "anthropic" });
    a.play({ refusal: true });
    assert.equal(await (await generate({ model, prompt: "hi" })).finishReason, "content-filter");
  });
}

test("generateText's output is asked for again when wrong, and mended when damaged", async (t) => {
  const { model, a } = await modelOn(t);
  a.play({ text: '{"team":1}' }, { text: "```json\n{team: 'billing',}\n```" });
  const output = Output.object({ schema: z.object({ team: z.string() }) });
  assert.deepEqual((await generateText({ model, prompt: "Classify.", output })).output, { team: "billing" });
});

test("a failed run is thrown once, with its result, and not retried by the SDK", async (t) => {
  const { model, a } = await modelOn(t, { catalog: { defaults: { transientRetries: 0 } } }, "first");
  a.play({ status: 503 });
  const isOurs = (error) => error instanceof RunFailedError && error.result.error.class === "unavailable";
  await assert.rejects(generateText({ model, prompt: "hi" }), isOurs);
  assert.equal(a.requests.length, 1);
});

test("text reaches the SDK before the next event, and an abort closes the socket", async (t) => {
  const { model, a } = await modelOn(t);
  a.play({ text: ["one", "two"], stallAfter: 1 });
  const controller = new AbortController();
  for await (const text of streamText({ model, prompt: "hi", abortSignal: controller.signal }).textStream) {
    assert.equal(text, "one");
    controller.abort();
  }
  assert.equal((await a.requests[0].closed).early, true);
});

test("a cut stream ends in an error", async (t) => {
  const { model, a } = await modelOn(t);
  a.play({ text: ["one", "two"], cutAfter: 1 });
  const errors = [];
  const result = streamText({ model, prompt: "hi", onError: ({ error }) => errors.push(error) });
  assert.deepEqual([await result.text, await result.finishReason], ["one", "error"]);
  assert.ok(errors[0] instanceof RunFailedError);
});

test("images, cache markers and per-call options are carried, and the rest is reported", async (t) => {
  const { model, a } = await modelOn(t, { protocol: "anthropic" });
  const cached = { anthropic: { cacheControl: { type: "ephemeral" } } };
  const image = { type: "file", mediaType: "image/png", data: Uint8Array.of(1, 2, 255) };
  const { warnings } = await generateText({
    model,
    messages: [{ role: "user", content: [image], providerOptions: cached }],
    providerOptions: { fairlead: { maxTokens: 7 }, openai: { store: true } },
  });
  const { max_tokens, messages } = a.requests[0].body;
  assert.deepEqual([max_tokens, messages[0].content[0].source.data], [7, "AQL/"]);
  assert.equal(messages[0].content[0].cache_control.type, "ephemeral");
  assert.deepEqual(
    warnings.map(({ feature }) => feature),
    ["providerOptions.openai"],
  );
});

test("embed and embedMany give the engine's vectors, and a failure throws", async (t) => {
  const { engine } = await setup(t);
  const fairlead = createFairlead(engine);
  const model = fairlead.embeddingModel("scripted/embedding", { dimensions: 8 });
  const values = ["a cat", "the sea"];
  const own = await engine.embed({ model: "scripted/embedding", input: values, dimensions: 8 });
  const many = await embedMany({ model, values });
  assert.deepEqual([many.embeddings, many.usage.tokens], [own.value, own.usage.inputTokens]);

  const providerOptions = { fairlead: { dimensions: 4 }, openai: { user: "u" } };
  const one = await embed({ model, value: "a cat", providerOptions });
  assert.equal(one.embedding.length, 4);
  assert.deepEqual(one.warnings, [{ type: "unsupported", feature: "providerOptions.openai" }]);
  await assert.rejects(embed({ model: fairlead.embeddingModel("nothing"), value: "a" }), RunFailedError);
});
