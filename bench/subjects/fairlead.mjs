import { createEngine } from "fairlead";
import { KEY } from "../harness/cases.mjs";
import { zodOf } from "../harness/zod.mjs";
import { catalogFor } from "./catalog.mjs";

export async function connect(url) {
  const engine = await createEngine({ catalog: catalogFor(url), env: { KEY } });
  return async (test, onText) => {
    if (test.texts)
      return { vectors: succeeded(await engine.embed({ model: "embeddings", input: test.texts })).value };
    let toolRuns = 0;
    const execute = () => {
      toolRuns++;
      return test.toolOutput;
    };
    const request = test.data ? { prompt: "triage", data: test.data } : conversation(test);
    if (test.toolCalls)
      request.tools = test.tools.map((tool) => ({ ...tool, parameters: zodOf(tool), execute }));
    if (!test.stream) {
      const { text, value, usage } = succeeded(await engine.run(request));
      return { text, value, outputTokens: usage.outputTokens, toolRuns };
    }
    const stream = engine.stream(request);
    let value;
    for await (const event of stream) {
      if (event.type === "text") onText(event.text);
      else if (event.type === "partial") value = event.value;
    }
    return { value, outputTokens: succeeded(await stream.result).usage.outputTokens, toolRuns };
  };
}

function conversation({ messages, tools, image }) {
  const picture = { role: "user", content: [{ type: "image", mimeType: "image/png", data: image }] };
  return { model: "chat", messages: image ? [picture, ...messages] : messages, tools };
}

export function succeeded(result) {
  if (!result.success) throw new Error(result.error.message);
  return result;
}
