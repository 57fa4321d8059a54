// Each vendor's own SDK, pointed at a loopback provider, and its replies in one form.
import Anthropic from "@anthropic-ai/sdk";
import {
  BedrockRuntimeClient,
  ConverseCommand,
  ConverseStreamCommand,
} from "@aws-sdk/client-bedrock-runtime";
import { GoogleGenAI } from "@google/genai";
import { NodeHttpHandler } from "@smithy/node-http-handler";
import OpenAI from "openai";

export const KEY = "FAKE-key-1";
export const AWS_KEYS = {
  accessKeyId: "AKIDFAKE",
  secretAccessKey: "FAKE/secret+1",
  sessionToken: "FAKE-session",
};

export const openaiAt = (url, apiKey = KEY) => new OpenAI({ baseURL: `${url}/v1`, apiKey, maxRetries: 0 });
export const anthropicAt = (url, apiKey = KEY) => new Anthropic({ baseURL: url, apiKey, maxRetries: 0 });
export const geminiAt = (url) =>
  new GoogleGenAI({
    apiKey: KEY,
    vertexai: false,
    httpOptions: { baseUrl: url, retryOptions: { attempts: 1 } },
  });
// Every setting is given, so that the SDK never looks for one on the machine or its network.
export const bedrockAt = (url) =>
  new BedrockRuntimeClient({
    endpoint: url,
    region: "us-east-1",
    credentials: AWS_KEYS,
    defaultsMode: "standard",
    maxAttempts: 1,
    requestHandler: new NodeHttpHandler(),
  });

const joined = (parts, pick) => parts.map((part) => pick(part) ?? "").join("");

/** By protocol: sends `body` to `url`, and resolves to what the SDK made of the reply. */
export const send = {
  async "openai-chat"(url, body, stream, key) {
    const { completions } = openaiAt(url, key).chat;
    let reasoning = "";
    const reply = stream
      ? await completions
          .stream({ ...body, stream_options: { include_usage: true } })
          .on("chunk", (chunk) => {
            reasoning += chunk.choices[0]?.delta.reasoning_content ?? "";
          })
          .finalChatCompletion()
      : await completions.create(body);
    const [{ message, finish_reason }] = reply.choices;
    return {
      reply,
      text: message.content ?? "",
      reasoning: stream ? reasoning : (message.reasoning_content ?? ""),
      calls: (message.tool_calls ?? []).map(({ id, function: call }) => [
        id,
        call.name,
        JSON.parse(call.arguments),
      ]),
      stop: finish_reason,
      tokens: reply.usage && [reply.usage.prompt_tokens, reply.usage.completion_tokens],
    };
  },

  async "openai-responses"(url, body, stream, key) {
    const { responses } = openaiAt(url, key);
    const reply = stream ? await responses.stream(body).finalResponse() : await responses.create(body);
    const of = (type) => reply.output.filter((item) => item.type === type);
    return {
      reply,
      text: reply.output_text,
      reasoning: joined(of("reasoning"), (item) => joined(item.summary, (part) => part.text)),
      signature: of("reasoning")[0]?.encrypted_content,
      calls: of("function_call").map((call) => [call.call_id, call.name, JSON.parse(call.arguments)]),
      stop: reply.incomplete_details?.reason ?? reply.status,
      tokens: reply.usage && [reply.usage.input_tokens, reply.usage.output_tokens],
    };
  },

  async anthropic(url, body, stream, key) {
    const { messages } = anthropicAt(url, key);
    const reply = stream ? await messages.stream(body).finalMessage() : await messages.create(body);
    const { content, usage } = reply;
    const cached = (usage.cache_read_input_tokens ?? 0) + (usage.cache_creation_input_tokens ?? 0);
    return {
      reply,
      text: joined(content, (block) => block.text),
      reasoning: joined(content, (block) => block.thinking),
      signature: content.find((block) => block.signature)?.signature,
      calls: content
        .filter((block) => block.type === "tool_use")
        .map((call) => [call.id, call.name, call.input]),
      stop: reply.stop_reason,
      tokens: [usage.input_tokens + cached, usage.output_tokens],
    };
  },

  async gemini(url, body, stream) {
    const { models } = geminiAt(url);
    const chunks = [];
    if (stream) for await (const chunk of await models.generateContentStream(body)) chunks.push(chunk);
    else chunks.push(await models.generateContent(body));
    const parts = chunks.flatMap((chunk) => chunk.candidates[0].content.parts);
    const { candidates, usageMetadata: usage } = chunks.at(-1);
    return {
      text: joined(parts, (part) => (part.thought ? "" : part.text)),
      reasoning: joined(parts, (part) => (part.thought ? part.text : "")),
      signature: parts.find((part) => part.thoughtSignature)?.thoughtSignature,
      calls: chunks
        .flatMap((chunk) => chunk.functionCalls ?? [])
        .map((call) => [call.id, call.name, call.args]),
      stop: candidates[0].finishReason,
      tokens: [usage.promptTokenCount, usage.candidatesTokenCount + (usage.thoughtsTokenCount ?? 0)],
    };
  },

  async bedrock(url, body, stream) {
    const client = bedrockAt(url);
    const reply = await client.send(stream ? new ConverseStreamCommand(body) : new ConverseCommand(body));
    const { output, stopReason, usage } = stream ? await collectConverse(reply.stream) : reply;
    const { content } = output.message;
    const thought = content.find((block) => block.reasoningContent)?.reasoningContent.reasoningText;
    const uses = content.flatMap((block) => block.toolUse ?? []);
    return {
      text: joined(content, (block) => block.text),
      reasoning: thought?.text ?? "",
      signature: thought?.signature,
      calls: uses.map((use) => [use.toolUseId, use.name, stream ? JSON.parse(use.input) : use.input]),
      stop: stopReason,
      tokens: [
        usage.inputTokens + usage.cacheReadInputTokens + usage.cacheWriteInputTokens,
        usage.outputTokens,
      ],
    };
  },
};

/** AWS's SDK decodes a stream's events but does not join them. */
async function collectConverse(events) {
  const content = [];
  const reply = { output: { message: { content } } };
  for await (const { contentBlockStart: opened, contentBlockDelta: piece, messageStop, metadata } of events) {
    Object.assign(reply, messageStop, metadata);
    if (opened) content[opened.contentBlockIndex] = { toolUse: { ...opened.start.toolUse, input: "" } };
    if (!piece) continue;
    const { text, toolUse, reasoningContent } = piece.delta;
    content[piece.contentBlockIndex] ??= text
      ? { text: "" }
      : { reasoningContent: { reasoningText: { text: "" } } };
    const block = content[piece.contentBlockIndex];
    if (text) block.text += text;
    if (toolUse) block.toolUse.input += toolUse.input;
    if (reasoningContent?.text) block.reasoningContent.reasoningText.text += reasoningContent.text;
    if (reasoningContent?.signature)
      block.reasoningContent.reasoningText.signature = reasoningContent.signature;
  }
  return reply;
}

/** By protocol: the shortest request. */
export const hello = {
  "openai-chat": (model) => ({ model, messages: [{ role: "user", content: "hi" }] }),
  "openai-responses": (model) => ({ model, input: [{ role: "user", content: "hi" }] }),
  anthropic: (model) => ({ model, max_tokens: 4096, messages: [{ role: "user", content: "hi" }] }),
  gemini: (model) => ({ model, contents: "hi" }),
  bedrock: (modelId) => ({ modelId, messages: [{ role: "user", content: [{ text: "hi" }] }] }),
};
