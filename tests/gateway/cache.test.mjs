import assert from "node:assert/strict";
import { test } from "node:test";
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { eventually } from "../support/gateway.mjs";
import { CHAT, connect, hello, rig, times } from "./support.mjs";

const route = { cache: { ttlSeconds: 3600 } };

test("the official clients read a hit as they read the miss", async (t) => {
  const { gateway, provider } = await rig(t, { route });
  provider.play({
    text: ["Let me ", "look."],
    toolCalls: [{ id: "call_1", name: "find", arguments: { q: 1 } }],
  });
  const openai = new OpenAI({ baseURL: `${gateway.url}/v1`, apiKey: gateway.key, maxRetries: 0 });
  const anthropic = new Anthropic({ baseURL: gateway.url, apiKey: gateway.key, maxRetries: 0 });
  const calls = [
    () => openai.chat.completions.create(hello()),
    () => openai.chat.completions.stream(hello()).finalChatCompletion(),
    () => openai.responses.create({ model: "chat", input: "hi" }),
    () => openai.responses.stream({ model: "chat", input: "hi" }).finalResponse(),
    () => anthropic.messages.create(hello({ max_tokens: 100 })),
    () => anthropic.messages.stream(hello({ max_tokens: 100 })).finalMessage(),
  ];
  for (const call of calls) {
    const miss = await call();
    assert.match(JSON.stringify(miss), /Let me look\..*call_1/);
    assert.deepEqual(await call(), miss);
  }
  assert.equal(provider.requests.length, calls.length);
});

test("requests in flight at two instances share one call, and its answer outlasts a restart", async (t) => {
  const { gateway, provider } = await rig(t, { route, instances: 2 });
  // Long enough to be stored in several parts.
  provider.play({ text: "é".repeat(700_000), delayMs: 300 });
  const ask = async (instance) => {
    const response = await gateway.post(CHAT, hello(), { instance });
    assert.equal((await response.json()).choices[0].message.content.length, 700_000);
    return response.headers.get("x-fairlead-cache");
  };
  const statuses = await times(12, (index) => ask(index % 2));
  assert.deepEqual(statuses.sort(), [...Array(11).fill("hit"), "miss"]);
  await gateway.kill();
  await gateway.start();
  assert.equal(await ask(1), "hit");
  assert.equal(provider.requests.length, 1);
});

test("when the first client leaves, those who waited for its answer still get one", async (t) => {
  const { gateway, provider } = await rig(t, { route });
  provider.play({ text: ["never ", "ends"], stallAfter: 1 }, { text: "whole" });
  const body = hello({ stream: true });
  const first = connect(gateway, body);
  await first.firstBytes;
  const others = times(4, async () => (await gateway.post(CHAT, body)).text());
  await eventually(async () => assert.equal((await gateway.admin("/runs?status=running")).data.length, 5));
  first.reset();
  for (const text of await others) assert.match(text, /whole.*\[DONE\]/s);
  assert.equal(provider.requests.length, 2);
});
