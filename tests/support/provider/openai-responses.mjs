import { openaiError } from "./openai-chat.mjs";
import { namedEvent } from "./reply.mjs";

/** Each output item, with how it opens and the events that fill it. */
function itemsOf(reply) {
  const items = [];
  if (reply.thinks) {
    const part = { type: "summary_text", text: reply.reasoning };
    const at = { summary_index: 0 };
    const events = [
      ["reasoning_summary_part.added", { ...at, part: { ...part, text: "" } }],
      ...reply.reasoningPieces.map((delta) => ["reasoning_summary_text.delta", { ...at, delta }, true]),
      ["reasoning_summary_text.done", { ...at, text: part.text }],
      ["reasoning_summary_part.done", { ...at, part }],
    ];
    items.push({
      item: {
        id: "rs_1",
        type: "reasoning",
        summary: part.text ? [part] : [],
        encrypted_content: reply.signature,
      },
      opening: { summary: [], encrypted_content: undefined },
      events: part.text ? events : [],
    });
  }
  if (reply.text) {
    const part = { type: "output_text", annotations: [], logprobs: [], text: reply.text };
    items.push(message("msg_1", part, "text", reply.textPieces));
  }
  const refusal = reply.refusal?.explanation;
  if (refusal) items.push(message("msg_2", { type: "refusal", refusal }, "refusal", [refusal]));
  return [...items, ...reply.calls.map(call)];
}

function call({ id, name, namespace, input, json, pieces }) {
  const isFreeForm = input !== undefined;
  const [type, key, whole] = isFreeForm
    ? ["custom_tool_call", "input", input]
    : ["function_call", "arguments", json];
  const itemId = `${isFreeForm ? "ctc" : "fc"}_${id}`;
  return {
    item: { id: itemId, type, status: "completed", call_id: id, name, namespace, [key]: whole },
    opening: { status: "in_progress", [key]: "" },
    events: [
      ...(isFreeForm ? [input] : pieces).map((delta) => [`${type}_${key}.delta`, { delta }, true]),
      [`${type}_${key}.done`, { [key]: whole }],
    ],
  };
}

function message(id, part, key, pieces) {
  const at = { content_index: 0 };
  return {
    item: { id, type: "message", status: "completed", role: "assistant", content: [part] },
    opening: { status: "in_progress", content: [] },
    events: [
      ["content_part.added", { ...at, part: { ...part, [key]: "" } }],
      ...pieces.map((delta) => [
        `${part.type}.delta`,
        { ...at, delta, logprobs: part.logprobs },
        key === "text",
      ]),
      [`${part.type}.done`, { ...at, [key]: part[key], logprobs: part.logprobs }],
      ["content_part.done", { ...at, part }],
    ],
  };
}

function whole(reply) {
  const { usage, stop, refusal } = reply;
  const filtered = refusal && !refusal.explanation ? "content_filter" : undefined;
  const reason = stop === "truncated" ? "max_output_tokens" : filtered;
  return {
    id: "resp_1",
    object: "response",
    created_at: 1,
    status: reason ? "incomplete" : "completed",
    error: null,
    incomplete_details: reason ? { reason } : null,
    model: reply.model,
    output: itemsOf(reply).map(({ item }) => item),
    usage: usage && {
      input_tokens: usage.prompt,
      input_tokens_details: { cached_tokens: usage.cacheRead, cache_write_tokens: usage.cacheWrite },
      output_tokens: usage.output,
      output_tokens_details: { reasoning_tokens: usage.reasoning },
      total_tokens: usage.total,
    },
    ...reply.extra,
  };
}

export const openaiResponses = {
  path: /\/responses/,
  countPath: /\/input_tokens/,
  count: (input_tokens) => ({ object: "response.input_tokens", input_tokens }),
  whole,

  *events(reply) {
    let sequence_number = -1;
    const event = (name, fields, content) => {
      sequence_number += 1;
      return namedEvent({ type: `response.${name}`, sequence_number, ...fields }, content);
    };
    const response = whole(reply);
    const begun = { ...response, status: "in_progress", incomplete_details: null, output: [], usage: null };
    yield event("created", { response: begun });
    yield event("in_progress", { response: begun });
    for (const [output_index, { item, opening, events }] of itemsOf(reply).entries()) {
      yield event(
        "output_item.added",
        { output_index, item: { ...item, ...opening } },
        item.call_id !== undefined,
      );
      for (const [name, fields, content] of events) {
        yield event(name, { item_id: item.id, output_index, ...fields }, content);
      }
      yield event("output_item.done", { output_index, item });
    }
    yield event(response.status, { response });
  },

  error: openaiError,
  errorEvent: (error) => namedEvent({ type: "error", ...openaiError(error) }).bytes,
};
