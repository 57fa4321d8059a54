// What every protocol's replies are written from.

const pieces = (text) => (Array.isArray(text) ? text : (text?.match(/\S+\s*|\s+/g) ?? []));

export function replyOf(step, request) {
  const calls = (step.toolCalls ?? []).map((call, index) => {
    const json = typeof call.arguments === "string" ? call.arguments : JSON.stringify(call.arguments ?? {});
    const half = Math.ceil(json.length / 2);
    return { id: `call_${index + 1}`, ...call, json, pieces: [json.slice(0, half), json.slice(half)] };
  });
  const counts = { input: 10, output: 5, cacheRead: 0, cacheWrite: 0, reasoning: 0, ...step.usage };
  const prompt = counts.input + counts.cacheRead + counts.cacheWrite;
  const unrefused = step.truncated ? "truncated" : calls.length > 0 ? "tools" : "end";
  return {
    model: step.model ?? request.body?.model ?? "scripted-model",
    text: pieces(step.text).join(""),
    textPieces: pieces(step.text),
    reasoning: pieces(step.reasoning).join(""),
    reasoningPieces: pieces(step.reasoning),
    thinks: step.reasoning !== undefined || step.signature !== undefined,
    signature: step.signature,
    calls,
    refusal: step.refusal === true ? {} : step.refusal,
    stop: step.refusal ? "refusal" : unrefused,
    usage: step.usage === null ? undefined : { ...counts, prompt, total: prompt + counts.output },
    extra: step.extra,
  };
}

/** Stands for JSON text that `toJson` writes as it is, so that long integers keep their digits. */
export const verbatim = (json) => `@verbatim:${Buffer.from(json).toString("hex")}`;

export const toJson = (value) =>
  JSON.stringify(value).replace(/"@verbatim:(\w*)"/g, (_, hex) => Buffer.from(hex, "hex").toString());

export const dataEvent = (data, content = false) => ({ bytes: `data: ${toJson(data)}\n\n`, content });

export const namedEvent = (data, content = false) => ({
  bytes: `event: ${data.type}\ndata: ${toJson(data)}\n\n`,
  content,
});
