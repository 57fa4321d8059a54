import { EventStreamCodec } from "@smithy/eventstream-codec";
import { toJson, verbatim } from "./reply.mjs";

const stopReasons = {
  end: "end_turn",
  tools: "tool_use",
  truncated: "max_tokens",
  refusal: "content_filtered",
};

const exceptions = {
  400: "ValidationException",
  401: "UnrecognizedClientException",
  403: "AccessDeniedException",
  404: "ResourceNotFoundException",
  429: "ThrottlingException",
  503: "ServiceUnavailableException",
};

const exceptionOf = ({ status, code }) => code ?? exceptions[status] ?? "InternalServerException";

const codec = new EventStreamCodec(
  (bytes) => Buffer.from(bytes).toString(),
  (text) => Buffer.from(text),
);

function frame(kind, name, payload) {
  const string = (value) => ({ type: "string", value });
  const headers = {
    [`:${kind}-type`]: string(name),
    ":content-type": string("application/json"),
    ":message-type": string(kind),
  };
  return codec.encode({ headers, body: Buffer.from(toJson(payload)) });
}

/** Each content block, with how it opens and the deltas that fill it. */
function blocksOf({ thinks, reasoning, reasoningPieces, signature, text, textPieces, calls }) {
  const blocks = [];
  if (thinks) {
    const pieces = [...reasoningPieces.map((text) => ({ text })), ...(signature ? [{ signature }] : [])];
    blocks.push({
      block: { reasoningContent: { reasoningText: { text: reasoning, signature } } },
      deltas: pieces.map((reasoningContent) => ({ reasoningContent })),
    });
  }
  if (text) blocks.push({ block: { text }, deltas: textPieces.map((text) => ({ text })) });
  for (const { id: toolUseId, name, json, pieces } of calls) {
    blocks.push({
      block: { toolUse: { toolUseId, name, input: verbatim(json) } },
      start: { toolUse: { toolUseId, name } },
      deltas: pieces.map((input) => ({ toolUse: { input } })),
    });
  }
  return blocks;
}

const metadata = ({ usage, extra }) => ({
  usage: usage && {
    inputTokens: usage.input,
    outputTokens: usage.output,
    totalTokens: usage.total,
    cacheReadInputTokens: usage.cacheRead,
    cacheWriteInputTokens: usage.cacheWrite,
  },
  metrics: { latencyMs: 1 },
  ...extra,
});

export const bedrock = {
  path: /\/model\/[^/]+\/(converse|count-tokens)/,
  countPath: /\/count-tokens/,
  count: (inputTokens) => ({ inputTokens }),
  streamType: "application/vnd.amazon.eventstream",

  whole: (reply) => ({
    output: { message: { role: "assistant", content: blocksOf(reply).map(({ block }) => block) } },
    stopReason: stopReasons[reply.stop],
    ...metadata(reply),
  }),

  *events(reply) {
    const event = (name, payload, content) => ({ bytes: frame("event", name, payload), content });
    yield event("messageStart", { role: "assistant" });
    for (const [contentBlockIndex, { start, deltas }] of blocksOf(reply).entries()) {
      if (start) yield event("contentBlockStart", { contentBlockIndex, start }, true);
      for (const delta of deltas) {
        yield event("contentBlockDelta", { contentBlockIndex, delta }, !delta.reasoningContent?.signature);
      }
      yield event("contentBlockStop", { contentBlockIndex });
    }
    yield event("messageStop", { stopReason: stopReasons[reply.stop] });
    yield event("metadata", metadata(reply));
  },

  error: ({ message }) => ({ message }),
  errorHeaders: (error) => ({ "x-amzn-errortype": exceptionOf(error) }),
  errorEvent(error) {
    const name = exceptionOf(error).replace(/^./, (first) => first.toLowerCase());
    return frame("exception", name, { message: error.message });
  },
};
