import { namedEvent, verbatim } from "./reply.mjs";

const stopReasons = { end: "end_turn", tools: "tool_use", truncated: "max_tokens", refusal: "refusal" };

const errorTypes = {
  400: "invalid_request_error",
  401: "authentication_error",
  402: "billing_error",
  403: "permission_error",
  404: "not_found_error",
  413: "request_too_large",
  429: "rate_limit_error",
  503: "overloaded_error",
  529: "overloaded_error",
};

/** Each content block, with how it opens and the deltas that fill it. */
function blocksOf(reply) {
  const blocks = [];
  if (reply.thinks) {
    const signature = reply.signature ?? "c2lnbmF0dXJl";
    blocks.push({
      block: { type: "thinking", thinking: reply.reasoning, signature },
      opening: { thinking: "", signature: "" },
      deltas: [
        ...reply.reasoningPieces.map((thinking) => ({ type: "thinking_delta", thinking })),
        { type: "signature_delta", signature },
      ],
    });
  }
  if (reply.text) {
    const deltas = reply.textPieces.map((text) => ({ type: "text_delta", text }));
    blocks.push({ block: { type: "text", text: reply.text }, opening: { text: "" }, deltas });
  }
  for (const { id, name, json, pieces } of reply.calls) {
    const deltas = pieces.map((partial_json) => ({ type: "input_json_delta", partial_json }));
    blocks.push({
      block: { type: "tool_use", id, name, input: verbatim(json) },
      opening: { input: {} },
      deltas,
    });
  }
  return blocks;
}

const ending = ({ stop, refusal }) => ({
  stop_reason: stopReasons[stop],
  stop_sequence: null,
  stop_details: refusal ? { type: "refusal", category: null, explanation: null, ...refusal } : null,
});

const whole = (reply) => ({
  id: "msg_1",
  type: "message",
  role: "assistant",
  model: reply.model,
  content: blocksOf(reply).map(({ block }) => block),
  ...ending(reply),
  usage: reply.usage && {
    input_tokens: reply.usage.input,
    cache_creation_input_tokens: reply.usage.cacheWrite,
    cache_read_input_tokens: reply.usage.cacheRead,
    output_tokens: reply.usage.output,
    output_tokens_details: { thinking_tokens: reply.usage.reasoning },
  },
  ...reply.extra,
});

const error = ({ status, message, code }) => ({
  type: "error",
  error: { type: code ?? errorTypes[status] ?? "api_error", message },
});

export const anthropic = {
  path: /\/messages/,
  countPath: /\/count_tokens/,
  count: (input_tokens) => ({ input_tokens }),
  whole,

  *events(reply) {
    const message = whole(reply);
    const usage = message.usage && { ...message.usage, output_tokens: 1, output_tokens_details: undefined };
    const begun = { ...message, content: [], stop_reason: null, stop_details: null, usage };
    yield namedEvent({ type: "message_start", message: begun });
    yield namedEvent({ type: "ping" });
    for (const [index, { block, opening, deltas }] of blocksOf(reply).entries()) {
      const content_block = { ...block, ...opening };
      yield namedEvent({ type: "content_block_start", index, content_block }, block.type === "tool_use");
      for (const delta of deltas)
        yield namedEvent({ type: "content_block_delta", index, delta }, !delta.signature);
      yield namedEvent({ type: "content_block_stop", index });
    }
    yield namedEvent({ type: "message_delta", delta: ending(reply), usage: message.usage });
    yield namedEvent({ type: "message_stop" });
  },

  error,
  errorEvent: (failure) => namedEvent(error(failure)).bytes,
};
