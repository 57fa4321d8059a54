import OpenAI from "openai";
import { KEY, MODEL } from "../harness/cases.mjs";
import { CLIENTS } from "../subjects/clients.mjs";

export function connect(url) {
  const client = new OpenAI({ baseURL: `${url}/v1`, apiKey: KEY, dangerouslyAllowBrowser: true });
  return async (test, onText) => {
    if (test.texts)
      return CLIENTS.embeddings.read(await client.embeddings.create({ model: MODEL, input: test.texts }));
    const reply = await client.chat.completions.create(CLIENTS.chat.body(test, MODEL));
    if (!test.stream) return CLIENTS.chat.read(reply);
    let outputTokens;
    for await (const { choices, usage } of reply) {
      if (choices[0]?.delta.content) onText(choices[0].delta.content);
      outputTokens = usage?.completion_tokens;
    }
    return { outputTokens };
  };
}
