import { createOpenAI } from "@ai-sdk/openai";
import { embedMany, generateText, jsonSchema, Output, stepCountIs, streamText } from "ai";
import { z } from "zod";
import { KEY, MODEL, promptOf, SCHEMA } from "../harness/cases.mjs";
import { zodOf } from "../harness/zod.mjs";

export function connect(url) {
  const openai = createOpenAI({ baseURL: `${url}/v1`, apiKey: KEY });
  const model = openai.chat(MODEL);
  const output = Output.object({ schema: z.fromJSONSchema(SCHEMA) });
  return async (test, onText) => {
    if (test.texts) {
      const { embeddings } = await embedMany({ model: openai.embedding(MODEL), values: test.texts });
      return { vectors: embeddings };
    }
    if (test.toolCalls) return loop(model, test, onText);
    const request = test.data
      ? { model, prompt: promptOf(test.data), output }
      : { model, ...conversation(test) };
    if (!test.stream) {
      const result = await generateText(request);
      return {
        text: result.text,
        value: test.data && result.output,
        outputTokens: result.usage.outputTokens,
      };
    }
    const result = streamText(request);
    let value;
    if (test.data) for await (value of result.partialOutputStream);
    else for await (const text of result.textStream) onText(text);
    return { value, outputTokens: (await result.usage).outputTokens };
  };
}

function conversation({ messages, tools, image }) {
  const tool = ({ name, description, parameters }) => [
    name,
    { description, inputSchema: jsonSchema(parameters) },
  ];
  const picture = { role: "user", content: [{ type: "file", mediaType: "image/png", data: image }] };
  return {
    messages: image ? [picture, ...messages] : messages,
    tools: tools && Object.fromEntries(tools.map(tool)),
  };
}

async function loop(model, test, onText) {
  let toolRuns = 0;
  const execute = () => {
    toolRuns++;
    return test.toolOutput;
  };
  const entry = (tool) => [tool.name, { description: tool.description, inputSchema: zodOf(tool), execute }];
  const tools = Object.fromEntries(test.tools.map(entry));
  const request = { model, messages: test.messages, tools, stopWhen: stepCountIs(20) };
  if (!test.stream) {
    const { text, totalUsage } = await generateText(request);
    return { text, outputTokens: totalUsage.outputTokens, toolRuns };
  }
  const result = streamText(request);
  for await (const text of result.textStream) onText(text);
  return { outputTokens: (await result.totalUsage).outputTokens, toolRuns };
}
