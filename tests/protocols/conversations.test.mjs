// Every client protocol reaches every provider protocol, driven by the official SDKs.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { protocols } from "../support/provider.mjs";
import { a, ask, clientProtocols, model, route } from "./routes.mjs";

const SIGNATURE = "c2lnLTE=";
const THOUGHT = 'check "stock"\n';
const stock = { name: "stock", description: "Counts stock" };
const parameters = { type: "object", properties: { sku: { type: "string" } } };
const question = { role: "user", content: "How many are left?" };

/** By client protocol: the first request, and the second, which holds the reply just as the SDK gave it. */
const clients = {
  "openai-chat": {
    first: {
      messages: [question],
      tools: [{ type: "function", function: { ...stock, parameters } }],
      reasoning_effort: "low",
    },
    second: (reply, results) => ({
      messages: [
        question,
        reply.choices[0].message,
        ...results.map(([tool_call_id, content]) => ({ role: "tool", tool_call_id, content })),
      ],
    }),
    stops: ["tool_calls", "stop"],
  },
  "openai-responses": {
    first: {
      input: [question],
      tools: [{ type: "function", ...stock, parameters }],
      reasoning: { effort: "low", summary: "auto" },
    },
    second: (reply, results) => ({
      input: [
        question,
        ...reply.output,
        ...results.map(([call_id, output]) => ({ type: "function_call_output", call_id, output })),
      ],
    }),
    stops: ["completed", "completed"],
  },
  anthropic: {
    first: {
      messages: [question],
      tools: [{ ...stock, input_schema: parameters }],
      max_tokens: 4096,
      thinking: { type: "adaptive" },
    },
    second: (reply, results) => ({
      messages: [
        question,
        { role: "assistant", content: reply.content },
        {
          role: "user",
          content: results.map(([tool_use_id, content]) => ({ type: "tool_result", tool_use_id, content })),
        },
      ],
    }),
    stops: ["tool_use", "end_turn"],
  },
};

const textOf = (content) =>
  typeof content === "string" ? content : content.map((part) => part.text).join("");

/** By provider protocol: whether a request asks for reasoning, and what it holds after the question, in order. */
const providers = {
  "openai-chat": {
    reasons: (body) => body.reasoning_effort,
    history: ({ messages: [, said, ...results] }) => [
      ["thought", said.reasoning_content],
      ["text", textOf(said.content)],
      ...said.tool_calls.map(({ id, function: call }) => ["call", id, JSON.parse(call.arguments)]),
      ...results.map((result) => ["result", result.tool_call_id, textOf(result.content)]),
    ],
  },
  "openai-responses": {
    reasons: (body) => body.reasoning?.effort,
    history: ({ input }) =>
      input.slice(1).map((item) => {
        if (item.type === "reasoning") return ["thought", textOf(item.summary), item.encrypted_content];
        if (item.type === "function_call") return ["call", item.call_id, JSON.parse(item.arguments)];
        return item.output ? ["result", item.call_id, item.output] : ["text", textOf(item.content)];
      }),
  },
  anthropic: {
    reasons: (body) => body.thinking?.type === "adaptive",
    history: ({ messages: [, said, results] }) =>
      [...said.content, ...results.content].map((block) => {
        if (block.type === "thinking") return ["thought", block.thinking, block.signature];
        if (block.type === "tool_use") return ["call", block.id, block.input];
        return block.type === "text"
          ? ["text", block.text]
          : ["result", block.tool_use_id, textOf(block.content)];
      }),
  },
  gemini: {
    reasons: (body) => body.generationConfig.thinkingConfig?.includeThoughts,
    history: ({ contents: [, said, results] }) =>
      [...said.parts, ...results.parts].map(
        ({ text, thought, functionCall, functionResponse, thoughtSignature }) => {
          const signed = thoughtSignature ? [thoughtSignature] : [];
          if (functionCall) return ["call", functionCall.name, functionCall.args, ...signed];
          if (functionResponse) return ["result", functionResponse.name, functionResponse.response.output];
          return [thought ? "thought" : "text", text, ...signed];
        },
      ),
  },
  bedrock: {
    reasons: (body) => body.additionalModelRequestFields?.thinking.type === "adaptive",
    history: ({ messages: [, said, results] }) =>
      [...said.content, ...results.content]
        .filter((block) => !block.cachePoint)
        .map(({ text, reasoningContent, toolUse, toolResult }) => {
          if (toolUse) return ["call", toolUse.toolUseId, toolUse.input];
          if (toolResult) return ["result", toolResult.toolUseId, textOf(toolResult.content)];
          return text
            ? ["text", text]
            : ["thought", reasoningContent.reasoningText.text, reasoningContent.reasoningText.signature];
        }),
  },
};

function expectedHistory(protocol) {
  const isGemini = protocol === "gemini";
  const [one, two] = isGemini ? ["stock", "stock"] : ["call_1", "call_2"];
  return [
    ["thought", THOUGHT, ...(isGemini || protocol === "openai-chat" ? [] : [SIGNATURE])],
    ["text", "Looking é 😀"],
    ["call", one, { sku: "A" }, ...(isGemini ? [SIGNATURE] : [])],
    ["call", two, { sku: "B" }],
    ["result", one, "A: 3"],
    ["result", two, "B: 3"],
  ];
}

for (const protocol of protocols) {
  const isClaude = protocol === "anthropic" || protocol === "bedrock";
  const name = route([model(a, protocol, isClaude ? { thinkingTypes: ["adaptive"] } : {})]);

  describe(`a two-turn tool conversation with reasoning reaches ${protocol}`, () => {
    for (const client of clientProtocols) {
      for (const stream of [false, true]) {
        test(`from ${client}, ${stream ? "streamed" : "whole"}`, async () => {
          const { first, second, stops } = clients[client];
          const toolCalls = ["A", "B"].map((sku) => ({ name: "stock", arguments: { sku } }));
          const usage = { input: 100, cacheRead: 1000, output: 20, reasoning: 8 };
          a.play(
            { reasoning: THOUGHT, signature: SIGNATURE, text: "Looking é 😀", toolCalls, usage },
            { text: "Three of each" },
          );

          const asked = await ask(client, { model: name, ...first }, stream);
          assert.deepEqual([asked.reasoning, asked.text, asked.stop], [THOUGHT, "Looking é 😀", stops[0]]);
          assert.deepEqual(
            asked.calls.map(([, name, input]) => ({ name, arguments: input })),
            toolCalls,
          );
          assert.deepEqual(asked.tokens, [1100, 20]);

          // Of a Chat provider's own stream, the SDK keeps only the last piece of a field that it does not know.
          if (stream && client === "openai-chat" && protocol === client)
            asked.reply.choices[0].message.reasoning_content = asked.reasoning;
          const results = asked.calls.map(([id, , input]) => [id, `${input.sku}: 3`]);
          const answered = await ask(
            client,
            { model: name, ...first, ...second(asked.reply, results) },
            stream,
          );
          assert.deepEqual([answered.text, answered.calls, answered.stop], ["Three of each", [], stops[1]]);

          assert.deepEqual(
            a.requests.map((request) => [request.protocol, request.stream]),
            Array(2).fill([protocol, stream]),
          );
          assert.ok(providers[protocol].reasons(a.requests[0].body), a.requests[0].text);
          assert.match(a.requests[0].text, /Counts stock/);
          assert.deepEqual(providers[protocol].history(a.requests[1].body), expectedHistory(protocol));
        });
      }
    }
  });
}
