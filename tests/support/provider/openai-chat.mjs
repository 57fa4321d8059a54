import { dataEvent } from "./reply.mjs";

const finishReasons = { end: "stop", tools: "tool_calls", truncated: "length", refusal: "content_filter" };

const usageOf = ({ usage }) =>
  usage && {
    prompt_tokens: usage.prompt,
    completion_tokens: usage.output,
    total_tokens: usage.total,
    prompt_tokens_details: { cached_tokens: usage.cacheRead, cache_write_tokens: usage.cacheWrite },
    completion_tokens_details: { reasoning_tokens: usage.reasoning },
  };

const head = (reply, object) => ({
  id: "chatcmpl-1",
  object,
  created: 1,
  model: reply.model,
  ...reply.extra,
});

const toolCall = ({ id, name }, text) => ({ id, type: "function", function: { name, arguments: text } });

export const openaiError = ({ status, message, code }) => ({
  error: {
    message,
    type: status < 500 ? "invalid_request_error" : "server_error",
    param: null,
    code: code ?? null,
  },
});

export const openaiChat = {
  path: /\/chat\/completions/,

  whole(reply) {
    const message = {
      role: "assistant",
      content: reply.text || null,
      refusal: reply.refusal?.explanation ?? null,
      reasoning_content: reply.reasoning || undefined,
      tool_calls: reply.calls.length > 0 ? reply.calls.map((call) => toolCall(call, call.json)) : undefined,
    };
    const choice = { index: 0, message, logprobs: null, finish_reason: finishReasons[reply.stop] };
    return { ...head(reply, "chat.completion"), choices: [choice], usage: usageOf(reply) };
  },

  *events(reply, request) {
    const chunk = (rest, content) => dataEvent({ ...head(reply, "chat.completion.chunk"), ...rest }, content);
    const choice = (delta, finish_reason = null) => ({ choices: [{ index: 0, delta, finish_reason }] });
    const piece = (delta) => chunk(choice(delta), true);
    yield chunk(choice({ role: "assistant", content: "" }));
    for (const reasoning_content of reply.reasoningPieces) yield piece({ reasoning_content });
    for (const content of reply.textPieces) yield piece({ content });
    for (const [index, call] of reply.calls.entries()) {
      yield piece({ tool_calls: [{ index, ...toolCall(call, "") }] });
      for (const text of call.pieces) yield piece({ tool_calls: [{ index, function: { arguments: text } }] });
    }
    if (reply.refusal?.explanation) yield chunk(choice({ refusal: reply.refusal.explanation }));
    yield chunk(choice({}, finishReasons[reply.stop]));
    if (reply.usage && request.body.stream_options?.include_usage)
      yield chunk({ choices: [], usage: usageOf(reply) });
    yield { bytes: "data: [DONE]\n\n" };
  },

  error: openaiError,
  errorEvent: (error) => dataEvent(openaiError(error)).bytes,
};
