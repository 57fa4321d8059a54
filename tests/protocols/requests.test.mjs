// One call, made through the engine and through each vendor's own SDK, must be the same request.
import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { CountTokensCommand } from "@aws-sdk/client-bedrock-runtime";
import { createEngine } from "fairlead";
import { protocols, startProvider } from "../support/provider.mjs";
import { anthropicAt, bedrockAt, geminiAt, hello, KEY, openaiAt, send } from "./vendor-sdks.mjs";

const provider = await startProvider();
after(() => provider.close());

const models = {
  "openai-chat": "gpt-6-test",
  "openai-responses": "gpt-6-test",
  anthropic: "claude-test",
  gemini: "gemini-3-test",
  bedrock: "us.anthropic.claude-test-v1:0",
};
const vendors = Object.fromEntries(
  protocols.map((name) => [`lab-${name}`, provider.vendor(name, { apiKeyEnv: "KEY" })]),
);
const engine = await createEngine({ catalog: { vendors }, env: { KEY } });

const data = "AAEC";
const bytes = Buffer.from(data, "base64");
const schema = {
  type: "object",
  properties: { sku: { type: "string" } },
  required: ["sku"],
  additionalProperties: false,
};
const stock = { name: "stock", description: "Counts stock" };
const [first, second] = [{ sku: "A" }, { sku: "B" }];
const user = (content) => ({ role: "user", content });
const text = (text) => ({ type: "text", text });
const stateless = { store: false, include: ["reasoning.encrypted_content"] };

/** Each has our request, and by protocol what is given to the SDK besides the shortest request. */
const calls = {
  "instructions and sampling": {
    ours: {
      messages: [{ role: "system", content: "Be brief" }, user("hi")],
      temperature: 0,
      topP: 0.9,
      maxTokens: 50,
    },
    "openai-chat": {
      messages: [{ role: "system", content: "Be brief" }, user("hi")],
      temperature: 0,
      top_p: 0.9,
      max_completion_tokens: 50,
    },
    "openai-responses": {
      input: [{ role: "system", content: "Be brief" }, user("hi")],
      temperature: 0,
      top_p: 0.9,
      max_output_tokens: 50,
      ...stateless,
    },
    anthropic: { system: "Be brief", temperature: 0, top_p: 0.9, max_tokens: 50 },
    gemini: { config: { systemInstruction: "Be brief", temperature: 0, topP: 0.9, maxOutputTokens: 50 } },
    bedrock: {
      system: [{ text: "Be brief" }],
      inferenceConfig: { temperature: 0, topP: 0.9, maxTokens: 50 },
    },
  },

  "parallel calls, their results and a forced tool": {
    ours: {
      messages: [
        user("hi"),
        {
          role: "assistant",
          content: [
            { type: "tool_call", id: "a", name: "stock", arguments: first },
            { type: "tool_call", id: "b", name: "stock", arguments: second },
          ],
        },
        {
          role: "tool",
          content: [
            { type: "tool_result", toolCallId: "a", content: "1" },
            { type: "tool_result", toolCallId: "b", content: "2" },
          ],
        },
      ],
      tools: [{ ...stock, parameters: schema }],
      toolChoice: { name: "stock" },
    },
    "openai-chat": {
      messages: [
        user("hi"),
        {
          role: "assistant",
          content: null,
          tool_calls: [
            { id: "a", type: "function", function: { name: "stock", arguments: JSON.stringify(first) } },
            { id: "b", type: "function", function: { name: "stock", arguments: JSON.stringify(second) } },
          ],
        },
        { role: "tool", tool_call_id: "a", content: "1" },
        { role: "tool", tool_call_id: "b", content: "2" },
      ],
      tools: [{ type: "function", function: { ...stock, parameters: schema } }],
      tool_choice: { type: "function", function: { name: "stock" } },
    },
    "openai-responses": {
      input: [
        user("hi"),
        { type: "function_call", call_id: "a", name: "stock", arguments: JSON.stringify(first) },
        { type: "function_call", call_id: "b", name: "stock", arguments: JSON.stringify(second) },
        { type: "function_call_output", call_id: "a", output: "1" },
        { type: "function_call_output", call_id: "b", output: "2" },
      ],
      tools: [{ type: "function", ...stock, parameters: schema, strict: false }],
      tool_choice: { type: "function", name: "stock" },
      ...stateless,
    },
    anthropic: {
      messages: [
        user("hi"),
        {
          role: "assistant",
          content: [
            { type: "tool_use", id: "a", name: "stock", input: first },
            { type: "tool_use", id: "b", name: "stock", input: second },
          ],
        },
        user([
          { type: "tool_result", tool_use_id: "a", content: "1" },
          { type: "tool_result", tool_use_id: "b", content: "2" },
        ]),
      ],
      tools: [{ ...stock, input_schema: schema }],
      tool_choice: { type: "tool", name: "stock" },
      max_tokens: 8192,
    },
    gemini: {
      contents: [
        { role: "user", parts: [{ text: "hi" }] },
        {
          role: "model",
          parts: [
            {
              functionCall: { id: "a", name: "stock", args: first },
              thoughtSignature: "skip_thought_signature_validator",
            },
            { functionCall: { id: "b", name: "stock", args: second } },
          ],
        },
        {
          role: "user",
          parts: [
            { functionResponse: { id: "a", name: "stock", response: { output: "1" } } },
            { functionResponse: { id: "b", name: "stock", response: { output: "2" } } },
          ],
        },
      ],
      config: {
        tools: [{ functionDeclarations: [{ ...stock, parametersJsonSchema: schema }] }],
        toolConfig: { functionCallingConfig: { mode: "ANY", allowedFunctionNames: ["stock"] } },
      },
    },
    bedrock: {
      messages: [
        user([{ text: "hi" }]),
        {
          role: "assistant",
          content: [
            { toolUse: { toolUseId: "a", name: "stock", input: first } },
            { toolUse: { toolUseId: "b", name: "stock", input: second } },
          ],
        },
        user([
          { toolResult: { toolUseId: "a", content: [{ text: "1" }] } },
          { toolResult: { toolUseId: "b", content: [{ text: "2" }] } },
        ]),
      ],
      inferenceConfig: {},
      toolConfig: {
        tools: [{ toolSpec: { ...stock, inputSchema: { json: schema } } }],
        toolChoice: { tool: { name: "stock" } },
      },
    },
  },

  "an image and a file": {
    ours: {
      messages: [
        user([
          text("hi"),
          { type: "image", data, mimeType: "image/png" },
          { type: "file", data, mimeType: "application/pdf", name: "a.pdf" },
        ]),
      ],
    },
    "openai-chat": {
      messages: [
        user([
          text("hi"),
          { type: "image_url", image_url: { url: `data:image/png;base64,${data}` } },
          { type: "file", file: { filename: "a.pdf", file_data: `data:application/pdf;base64,${data}` } },
        ]),
      ],
    },
    "openai-responses": {
      input: [
        user([
          { type: "input_text", text: "hi" },
          { type: "input_image", image_url: `data:image/png;base64,${data}`, detail: "auto" },
          { type: "input_file", filename: "a.pdf", file_data: `data:application/pdf;base64,${data}` },
        ]),
      ],
      ...stateless,
    },
    anthropic: {
      messages: [
        user([
          text("hi"),
          { type: "image", source: { type: "base64", media_type: "image/png", data } },
          {
            type: "document",
            title: "a.pdf",
            source: { type: "base64", media_type: "application/pdf", data },
          },
        ]),
      ],
      max_tokens: 8192,
    },
    gemini: {
      contents: [
        "hi",
        { inlineData: { data, mimeType: "image/png" } },
        { inlineData: { data, mimeType: "application/pdf" } },
      ],
      config: {},
    },
    bedrock: {
      messages: [
        user([
          { text: "hi" },
          { image: { format: "png", source: { bytes } } },
          { document: { format: "pdf", name: "a pdf (1)", source: { bytes } } },
        ]),
      ],
      inferenceConfig: {},
    },
  },

  audio: {
    ours: { messages: [user([{ type: "audio", data, mimeType: "audio/mpeg" }])] },
    "openai-chat": { messages: [user([{ type: "input_audio", input_audio: { data, format: "mp3" } }])] },
    "openai-responses": {
      input: [user([{ type: "input_audio", audio_url: `data:audio/mpeg;base64,${data}` }])],
      ...stateless,
    },
    gemini: { contents: [{ inlineData: { data, mimeType: "audio/mpeg" } }], config: {} },
    bedrock: { messages: [user([{ audio: { format: "mp3", source: { bytes } } }])], inferenceConfig: {} },
  },

  "a cache marker": {
    ours: { messages: [user([{ ...text("hi"), cache: "1h" }])] },
    "openai-responses": {
      input: [
        user([{ type: "input_text", text: "hi", prompt_cache_breakpoint: { mode: "explicit", ttl: "12h" } }]),
      ],
      ...stateless,
    },
    anthropic: {
      messages: [user([{ ...text("hi"), cache_control: { type: "ephemeral", ttl: "1h" } }])],
      max_tokens: 8192,
    },
    bedrock: {
      messages: [user([{ text: "hi" }, { cachePoint: { type: "default", ttl: "1h" } }])],
      inferenceConfig: {},
    },
  },

  "structured output and effort": {
    ours: { messages: [user("hi")], outputSchema: schema, effort: "low" },
    "openai-chat": {
      response_format: { type: "json_schema", json_schema: { name: "output", schema, strict: true } },
      reasoning_effort: "low",
    },
    "openai-responses": {
      text: { format: { type: "json_schema", name: "output", schema, strict: true } },
      reasoning: { effort: "low" },
      ...stateless,
    },
    anthropic: {
      output_config: { format: { type: "json_schema", schema }, effort: "low" },
      max_tokens: 8192,
    },
    gemini: {
      config: {
        responseMimeType: "application/json",
        responseJsonSchema: schema,
        thinkingConfig: { includeThoughts: true, thinkingLevel: "LOW" },
      },
    },
    bedrock: {
      inferenceConfig: {},
      outputConfig: {
        textFormat: {
          type: "json_schema",
          structure: { jsonSchema: { name: "output", schema: JSON.stringify(schema) } },
        },
        effort: "low",
      },
    },
  },
};

function assertSameRequest(protocol) {
  const [ours, theirs, ...more] = provider.requests;
  assert.deepEqual([ours.path, ours.body, more], [theirs.path, theirs.body, []]);
  // AWS's SDK signs here, which another test covers.
  const names =
    protocol === "bedrock" ? ["content-type"] : ["content-type", "authorization", "x-goog-api-key"];
  for (const name of names) assert.equal(ours.headers[name], theirs.headers[name], name);
}

for (const protocol of protocols) {
  describe(`a request to ${protocol} is the one that its SDK sends`, () => {
    const model = `lab-${protocol}/${models[protocol]}`;
    const shortest = hello[protocol](models[protocol]);

    for (const [name, call] of Object.entries(calls).filter(([, call]) => call[protocol])) {
      for (const stream of [false, true]) {
        test(`${name}, ${stream ? "streamed" : "whole"}`, async () => {
          provider.play({ text: JSON.stringify(first) });
          const request = { model, restartable: true, ...call.ours };
          const result = await (stream ? engine.stream(request).result : engine.chat(request));
          assert.equal(result.success, true, result.error?.message);
          await send[protocol](provider.url, { ...shortest, ...call[protocol] }, stream);
          assertSameRequest(protocol);
        });
      }
    }
  });
}

describe("a token count is asked for as the SDK asks", () => {
  const counts = {
    "openai-responses": (body) => openaiAt(provider.url).responses.inputTokens.count(body),
    anthropic: ({ model, messages }) => anthropicAt(provider.url).messages.countTokens({ model, messages }),
    bedrock: ({ modelId, messages }) =>
      bedrockAt(provider.url).send(new CountTokensCommand({ modelId, input: { converse: { messages } } })),
    gemini: (body) => geminiAt(provider.url).models.countTokens(body),
  };
  for (const [protocol, count] of Object.entries(counts)) {
    test(protocol, async () => {
      provider.play({ usage: { input: 77 } });
      const client = anthropicAt("http://127.0.0.1").withOptions({ fetch: engine.fetch });
      const counted = await client.messages.countTokens({
        model: `lab-${protocol}/${models[protocol]}`,
        messages: [user("hi")],
      });
      assert.equal(counted.input_tokens, 77);
      await count(hello[protocol](models[protocol]));
      // Google's SDK can send only `contents`; the API counts tools and instructions under this key.
      const [ours] = provider.requests;
      if (protocol === "gemini") ours.body = { contents: ours.body.generateContentRequest.contents };
      assertSameRequest(protocol);
    });
  }
});
