// Large replies through the gateway, to the official SDK.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import OpenAI from "openai";
import { eventually } from "../support/gateway.mjs";
import { startWatchedGateway } from "./memory.mjs";

const TEXTS = 2048;
const vector = Array.from({ length: 1536 }, (_, at) => (at - 700) / 2048 / 4);
const items = Array.from({ length: TEXTS }, (_, index) => ({
  object: "embedding",
  index,
  embedding: vector,
}));
const reply = Buffer.from(JSON.stringify({ data: items, model: "m", usage: { prompt_tokens: 9000 } }));
const input = Array(TEXTS).fill("a text");

async function start(t, answer) {
  const provider = createServer((request, response) => request.resume().on("end", () => answer(response)));
  await once(provider.listen(0, "127.0.0.1"), "listening");
  t.after(() => provider.close().closeAllConnections());
  const catalog = {
    vendors: { lab: { baseUrl: `http://127.0.0.1:${provider.address().port}/v1` } },
    models: { embedder: { kind: "embedding", vendor: "lab", price: { input: 1 } } },
    budgets: { team: { ceilingUsd: 1 } },
    clients: { test: { keyEnv: "TEST_CLIENT_KEY", budget: "team" } },
  };
  const gateway = await startWatchedGateway(catalog);
  t.after(() => gateway.close());
  return {
    gateway,
    openai: new OpenAI({ baseURL: `${gateway.url}/v1`, apiKey: gateway.key, maxRetries: 0 }),
  };
}

test("embeddings of over 32 MB pass unchanged in a few MB of memory, and are charged", async (t) => {
  assert.ok(reply.length > 32 * 2 ** 20);
  const { gateway } = await start(t, (response) => response.end(reply));
  const response = await gateway.post("/v1/embeddings", { model: "embedder", input });
  assert.ok(reply.equals(Buffer.from(await response.arrayBuffer())));
  const megabytes = await gateway.peakMb();
  assert.ok(megabytes < 12, `${megabytes} MB`);
  await eventually(async () => assert.equal((await gateway.admin("/budgets/team")).spentUsd, 0.009));
});

test("the SDK, which asks for base64, gets the vectors of a provider that sends numbers", async (t) => {
  const some = JSON.stringify({ data: items.slice(0, 100) });
  const { openai } = await start(t, (response) => response.end(some));
  const { data } = await openai.embeddings.create({ model: "embedder", input: input.slice(0, 100) });
  assert.deepEqual([data.length, Array.from(data[99].embedding)], [100, vector]);
});

test("a reply that is cut after it has begun fails at the client too", async (t) => {
  const { gateway } = await start(t, (response) =>
    response.write(reply.subarray(0, 4 * 2 ** 20), () => response.destroy()),
  );
  const response = await gateway.post("/v1/embeddings", { model: "embedder", input });
  await assert.rejects(response.arrayBuffer());
  await eventually(async () => assert.equal((await gateway.admin("/budgets/team")).reservedUsd, 0));
});
