// The scripted provider, made to reject what the real ones reject.
import { startProvider } from "../support/provider.mjs";
import { anthropic } from "./providers/anthropic.mjs";
import { bedrock } from "./providers/bedrock.mjs";
import { gemini } from "./providers/gemini.mjs";
import { openaiChat } from "./providers/openai-chat.mjs";
import { openaiResponses } from "./providers/openai-responses.mjs";
import { Rejection, signatureOf } from "./providers/rules.mjs";

const readers = {
  anthropic,
  bedrock,
  gemini,
  "openai-chat": openaiChat,
  "openai-responses": openaiResponses,
};

/**
 * `answer` plays the model. It is given each request that passes, with its `model` and the `tools` that the
 * model can see, and returns a step as tests/support/provider.mjs describes.
 */
export async function startStrictProvider(answer) {
  const rejections = [];
  const provider = await startProvider((request) => {
    try {
      const { signs = true, ...seen } = readers[request.protocol](request);
      Object.assign(request, seen);
      const thought = signs ? { reasoning: "Thinking.", signature: signatureOf(seen.model) } : {};
      // LangChain takes two replies with one id for the same message.
      const id = `reply_${provider.requests.length}`;
      return { ...thought, extra: { id, responseId: id }, ...answer(request) };
    } catch (error) {
      rejections.push(`${request.path}: ${error instanceof Rejection ? error.message : error.stack}`);
      return { status: 400, error: { message: error.message } };
    }
  });
  return Object.assign(provider, { rejections });
}
