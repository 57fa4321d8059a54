import { toJson, verbatim } from "./reply.mjs";

const finishReasons = { end: "STOP", tools: "STOP", truncated: "MAX_TOKENS", refusal: "SAFETY" };

const statuses = {
  400: "INVALID_ARGUMENT",
  401: "UNAUTHENTICATED",
  403: "PERMISSION_DENIED",
  404: "NOT_FOUND",
  429: "RESOURCE_EXHAUSTED",
  503: "UNAVAILABLE",
};

// Gemini gives calls no ids, and signs only the first of them.
const callsOf = ({ calls, signature }) =>
  calls.map(({ name, json }, index) => ({
    functionCall: { name, args: verbatim(json) },
    thoughtSignature: index === 0 ? signature : undefined,
  }));

const textSignature = ({ calls, signature }) => (calls.length === 0 ? signature : undefined);

function response(reply, parts, finished) {
  const { usage } = reply;
  const output = finished && {
    cachedContentTokenCount: usage?.cacheRead || undefined,
    candidatesTokenCount: usage?.output - usage?.reasoning,
    thoughtsTokenCount: usage?.reasoning || undefined,
    totalTokenCount: usage?.total,
  };
  const finishReason = finished ? finishReasons[reply.stop] : undefined;
  const finishMessage = finished ? reply.refusal?.explanation : undefined;
  return {
    candidates: [{ content: { role: "model", parts }, finishReason, finishMessage, index: 0 }],
    usageMetadata: usage && { promptTokenCount: usage.prompt, totalTokenCount: usage.prompt, ...output },
    modelVersion: reply.model,
    responseId: "response-1",
    ...reply.extra,
  };
}

const error = ({ status, message, code, details }) => ({
  error: { code: status, message, status: code ?? statuses[status] ?? "INTERNAL", details },
});

export const gemini = {
  path: /:(generateContent|streamGenerateContent|countTokens)/,
  countPath: /:countTokens/,
  count: (totalTokens) => ({ totalTokens }),

  whole(reply) {
    const thought = reply.reasoning ? [{ text: reply.reasoning, thought: true }] : [];
    const text = reply.text ? [{ text: reply.text, thoughtSignature: textSignature(reply) }] : [];
    return response(reply, [...thought, ...text, ...callsOf(reply)], true);
  },

  *events(reply) {
    const event = (part, last) => ({
      bytes: `data: ${toJson(response(reply, [part], last))}\r\n\r\n`,
      content: !last,
    });
    for (const text of reply.reasoningPieces) yield event({ text, thought: true });
    for (const text of reply.textPieces) yield event({ text });
    for (const call of callsOf(reply)) yield event(call);
    yield event({ text: "", thoughtSignature: textSignature(reply) }, true);
  },

  error,
  // Google writes a failure as bare JSON, not as an event.
  errorEvent: (failure) => `${JSON.stringify(error(failure), null, 2)}\n`,
};
