// The other tests trust the loopback provider, so each vendor's SDK must accept its replies first.
import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { protocols, startProvider } from "../support/provider.mjs";
import { hello, send } from "./vendor-sdks.mjs";

const provider = await startProvider();
after(() => provider.close());

const stopWords = {
  "openai-chat": { tools: "tool_calls", truncated: "length", refusal: "content_filter" },
  "openai-responses": { tools: "completed", truncated: "max_output_tokens", refusal: "content_filter" },
  anthropic: { tools: "tool_use", truncated: "max_tokens", refusal: "refusal" },
  gemini: { tools: "STOP", truncated: "MAX_TOKENS", refusal: "SAFETY" },
  bedrock: { tools: "tool_use", truncated: "max_tokens", refusal: "content_filtered" },
};

for (const protocol of protocols) {
  for (const stream of [false, true]) {
    describe(`the ${protocol} SDK, ${stream ? "streamed" : "whole"}`, () => {
      const ask = (step) => send[protocol](provider.play(step).url, hello[protocol]("m"), stream);

      test("reads reasoning, text, parallel calls and usage", async () => {
        const read = await ask({
          reasoning: "check the stock",
          signature: "c2lnLTE=",
          text: "Looking é 😀 up",
          toolCalls: [{ name: "stock", arguments: { sku: "A-1" } }, { name: "clock" }],
          usage: { input: 100, cacheRead: 1000, cacheWrite: 40, output: 20, reasoning: 8 },
        });
        assert.equal(read.reasoning, "check the stock");
        assert.equal(read.signature, protocol === "openai-chat" ? undefined : "c2lnLTE=");
        assert.equal(read.text, "Looking é 😀 up");
        assert.deepEqual(
          read.calls.map(([, ...call]) => call),
          [
            ["stock", { sku: "A-1" }],
            ["clock", {}],
          ],
        );
        assert.equal(read.stop, stopWords[protocol].tools);
        assert.deepEqual(read.tokens, [1140, 20]);
        assert.deepEqual([provider.requests[0].protocol, provider.requests[0].stream], [protocol, stream]);
      });

      test("reads a truncated reply and a refusal", async () => {
        assert.equal((await ask({ text: "The", truncated: true })).stop, stopWords[protocol].truncated);
        assert.equal((await ask({ refusal: true })).stop, stopWords[protocol].refusal);
      });

      test("raises an HTTP error", async () => {
        await assert.rejects(ask({ status: 429, error: { message: "slow down" } }), (error) => {
          assert.equal(error.status ?? error.$metadata.httpStatusCode, 429);
          assert.match(error.message, /slow down/);
          return true;
        });
      });

      if (!stream) return;
      test("raises an error inside the stream", async () => {
        const step = { text: "one two", errorAfter: 1, paceMs: 20, error: { message: "backend gone" } };
        await assert.rejects(ask(step), /backend gone/);
      });
    });
  }
}
