// STREAMS and PROMPT_BYTES change the load.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { HOST } from "../support/host.mjs";
import { startWatchedGateway } from "./memory.mjs";
import { CHAT, times } from "./support.mjs";

const { STREAMS = 500, PROMPT_BYTES = 1_000_000 } = process.env;
const AT_ONCE = 10;
/** Half of an isolate. The server's figure also counts its connections, which wasm's does not. */
const LIMIT_MB = HOST === "worker" ? 64 : 192;

/** Begins every stream and holds it open. Unlike the usual mock, it keeps no request. */
async function startProvider(t) {
  const open = [];
  const event = (choice) => `data: ${JSON.stringify({ choices: [{ index: 0, ...choice }] })}\n\n`;
  const server = createServer(async (request, response) => {
    await once(request.resume(), "end");
    response
      .writeHead(200, { "content-type": "text/event-stream" })
      .write(event({ delta: { content: "begun" } }));
    open.push(response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return {
    baseUrl: `http://127.0.0.1:${server.address().port}/v1`,
    finishAll() {
      for (const response of open)
        response.end(`${event({ delta: {}, finish_reason: "stop" })}data: [DONE]\n\n`);
    },
  };
}

test(`${STREAMS} begun streams with prompts of ${PROMPT_BYTES} bytes fit in ${LIMIT_MB} MB`, async (t) => {
  const { baseUrl, finishAll } = await startProvider(t);
  const catalog = {
    vendors: { lab: { protocol: "openai-chat", baseUrl } },
    models: { m: { vendor: "lab", apiName: "m", price: { input: 1, output: 1 } } },
    routes: { chat: { models: ["m", "lab/spare"], budget: "team" } },
    budgets: { team: { ceilingUsd: 10_000 } },
  };
  const gateway = await startWatchedGateway(catalog);
  t.after(() => gateway.close());
  const messages = [{ role: "user", content: "x".repeat(PROMPT_BYTES) }];
  // One is forwarded, and the others are translated.
  const requests = [
    [
      CHAT,
      { messages, user: "ann", stop: ["end"], tools: [{ type: "function", function: { name: "read" } }] },
    ],
    [
      "/v1/messages",
      { messages, max_tokens: 99, metadata: { user_id: "ann" }, tools: [{ name: "read", input_schema: {} }] },
    ],
    [
      "/v1/responses",
      { input: messages, instructions: "Be brief.", tools: [{ type: "function", name: "read" }] },
    ],
  ].map(([path, body]) => [path, JSON.stringify({ model: "chat", stream: true, ...body })]);

  const readers = [];
  await times(AT_ONCE, async (lane) => {
    for (let index = lane; index < STREAMS; index += AT_ONCE) {
      const response = await gateway.post(...requests[index % requests.length]);
      assert.equal(response.status, 200, `stream ${index}`);
      const reader = response.body.pipeThrough(new TextDecoderStream()).values();
      while (!(await reader.next()).value.includes("begun"));
      readers.push(reader);
    }
  });
  const megabytes = await gateway.peakMb();
  t.diagnostic(`peak memory: ${Math.round(megabytes)} MB`);
  assert.ok(megabytes < LIMIT_MB, `${megabytes} MB`);

  finishAll();
  for (const reader of readers)
    assert.match((await Array.fromAsync(reader)).join(""), /\[DONE\]|message_stop|response\.completed/);
});
