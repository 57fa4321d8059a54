import { checkLimit, checkSignature, checkToolNames, demand, onlyKeys } from "./rules.mjs";

const itemKeys = {
  message: "role content phase",
  reasoning: "summary content encrypted_content",
  function_call: "call_id name namespace arguments",
  custom_tool_call: "call_id name namespace input",
  tool_search_call: "call_id execution arguments",
  function_call_output: "call_id name output",
  custom_tool_call_output: "call_id name output",
  tool_search_output: "call_id execution tools",
  additional_tools: "role tools",
  agent_message: "author recipient content",
};

function checkItem(item, body, calls) {
  const type = item.type ?? "message";
  demand(type in itemKeys, `Invalid value: '${type}' for an input item`);
  onlyKeys(item, `type id status ${itemKeys[type]}`, "input.");
  demand(!item.id?.includes("_fl_"), `Item with id '${item.id}' not found.`);
  if (type === "reasoning") checkSignature(item.encrypted_content, body.model);
  if (type.endsWith("_call")) calls.set(item.call_id, false);
  if (type.endsWith("_output")) {
    demand(calls.has(item.call_id), `No tool call found for the output with call_id ${item.call_id}.`);
    calls.set(item.call_id, true);
  }
  for (const part of type !== "reasoning" && Array.isArray(item.content) ? item.content : []) {
    const kinds = item.role === "assistant" ? /^(output_text|refusal)$/ : /^input_(text|image|file)$/;
    demand(kinds.test(part.type), `Invalid value: '${part.type}' in a ${item.role} message`);
  }
}

export function openaiResponses({ body }) {
  const { model, input } = body;
  const fields = `model input instructions tools tool_choice parallel_tool_calls stream store include reasoning text
    max_output_tokens max_tool_calls temperature top_p prompt_cache_key prompt_cache_retention client_metadata`;
  onlyKeys(body, fields, "");
  checkLimit("max_output_tokens", body.max_output_tokens, model, 16);
  const isOlder = /^gpt-4/.test(model);
  demand(!(isOlder && body.reasoning?.effort), "Unsupported parameter: 'reasoning.effort' with this model.");

  const listed = [body, ...input].flatMap((holder) => holder.tools ?? []);
  const tools = listed.flatMap((tool) =>
    tool.type === "namespace" ? tool.tools.map((member) => ({ ...member, namespace: tool.name })) : [tool],
  );
  for (const { type } of tools) {
    const types = isOlder ? ["function", "web_search"] : ["function", "web_search", "custom", "tool_search"];
    demand(types.includes(type), `Invalid value: '${type}'. Supported values are: ${types}.`);
  }
  const named = tools.filter(({ name }) => name);
  for (const { name } of named) checkToolNames([name]);

  const calls = new Map();
  for (const item of input) checkItem(item, body, calls);
  for (const [id, isAnswered] of calls) demand(isAnswered, `No tool output found for the call ${id}.`);
  return { model, tools: named, signs: !isOlder };
}
