// The kinds other than chat, from the official SDKs through the gateway.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import Anthropic from "@anthropic-ai/sdk";
import OpenAI, { toFile } from "openai";
import { startGateway } from "../support/gateway.mjs";
import { startProvider } from "../support/provider.mjs";

const provider = await startProvider();
const model = (kind, price) => ({ kind, offerings: [{ vendor: "lab", apiName: `${kind}-1`, price }] });
const gateway = await startGateway({
  catalog: {
    vendors: { lab: provider.vendor("openai-chat"), claude: provider.vendor("anthropic") },
    models: {
      embedder: model("embedding", { input: 0.02 }),
      painter: model("image", { image: 0.04 }),
      speaker: model("speech", { characters: 15 }),
      listener: model("transcription", { minute: 0.006 }),
      ranker: model("rerank", { search: 0.002 }),
      decider: model("decision", { input: 2, output: 10 }),
    },
    budgets: { team: { ceilingUsd: 1 } },
    clients: { test: { keyEnv: "TEST_CLIENT_KEY", budget: "team" } },
  },
});
after(() => Promise.all([gateway.close(), provider.close()]));

const openai = new OpenAI({ baseURL: `${gateway.url}/v1`, apiKey: gateway.key, maxRetries: 0 });
const bytes = Uint8Array.of(255, 0, 13, 10, 254);
const playJson = (body) => provider.play({ raw: JSON.stringify(body) });

/** What `call` returns, after checking what it added to the budget. */
async function costing(dollars, call) {
  await gateway.admin("/budgets/team/reset", { method: "POST" });
  const result = await call();
  const { spentUsd, reservedUsd } = await gateway.admin("/budgets/team");
  assert.deepEqual({ spentUsd, reservedUsd }, { spentUsd: dollars, reservedUsd: 0 });
  return result;
}

/** The last request's form, as another parser than ours reads it. */
function lastForm() {
  const { bytes, headers } = provider.requests.at(-1);
  return new Response(bytes, { headers: { "content-type": headers["content-type"] } }).formData();
}

test("embeddings reach the SDK, which asks for base64, from a provider that answers in numbers", async () => {
  playJson({ data: [{ index: 0, embedding: [0.5, -2] }], usage: { prompt_tokens: 1000 } });
  const reply = await costing(0.00002, () => openai.embeddings.create({ model: "embedder", input: "boat" }));
  assert.deepEqual([...reply.data[0].embedding], [0.5, -2]);
});

test("an image is generated, and edited from an upload that arrives whole", async () => {
  playJson({ created: 1, data: [{ b64_json: "AA==" }] });
  const drawn = await costing(0.04, () => openai.images.generate({ model: "painter", prompt: "a boat" }));
  assert.equal(drawn.data[0].b64_json, "AA==");

  const image = await toFile(bytes, "boat.png", { type: "image/png" });
  await costing(0.04, () => openai.images.edit({ model: "painter", prompt: "bleu ⛵", image }));
  const form = await lastForm();
  assert.deepEqual([form.get("model"), form.get("prompt")], ["image-1", "bleu ⛵"]);
  assert.deepEqual(await form.get("image").bytes(), bytes);
});

test("speech comes back as the provider's bytes, and a transcript is priced by its length", async () => {
  provider.play({ raw: bytes, headers: { "content-type": "audio/mpeg" } });
  const speak = () => openai.audio.speech.create({ model: "speaker", voice: "alloy", input: "Ahoy" });
  assert.deepEqual(await (await costing(0.00006, speak)).bytes(), bytes);

  playJson({ text: "Ahoy", usage: { type: "duration", seconds: 30 } });
  const file = await toFile(bytes, "ahoy.mp3");
  const heard = await costing(0.003, () => openai.audio.transcriptions.create({ model: "listener", file }));
  assert.equal(heard.text, "Ahoy");
  assert.equal((await lastForm()).get("file").name, "ahoy.mp3");
});

test("a ranking comes best first", async () => {
  playJson({ results: [0.1, 0.9].map((relevance_score, index) => ({ index, relevance_score })) });
  const request = { model: "ranker", query: "boats", documents: ["cats", "yachts"], top_n: 1 };
  const reply = await costing(0.002, () => gateway.post("/v1/rerank", request));
  assert.deepEqual((await reply.json()).results, [{ index: 1, relevance_score: 0.9 }]);
});

test("a decision is answered in OpenAI's form and in the keyed one", async () => {
  const answers = [{ type: "predicate", name: "angry", probability: 0.75 }];
  playJson({ model: "decision-1", answers, usage: { input_tokens: 100, output_tokens: 10 } });
  const questions = [{ type: "predicate", name: "angry", instructions: "Angry?" }];
  const decide = () => openai.decisions.create({ model: "decider", input: "Refund me", questions });
  assert.deepEqual((await costing(0.0003, decide)).answers, answers);

  const keyed = { angry: { type: "likelihood", instructions: "Angry?" } };
  const reply = await gateway.post("/v1/decisions", {
    model: "decider",
    state: "Refund me",
    questions: keyed,
  });
  assert.deepEqual((await reply.json()).answers, { angry: { type: "likelihood", probability: 0.75 } });
});

test("tokens are counted free of charge: by the provider where it can, else by a flagged estimate", async () => {
  const { messages } = new Anthropic({ baseURL: gateway.url, apiKey: gateway.key, maxRetries: 0 });
  const count = (model) => messages.countTokens({ model, messages: [{ role: "user", content: "8 letter" }] });
  playJson({ input_tokens: 11 });
  assert.deepEqual({ ...(await costing(0, () => count("claude/m"))) }, { input_tokens: 11 });
  assert.deepEqual({ ...(await costing(0, () => count("lab/m"))) }, { input_tokens: 2, estimated: true });
});
