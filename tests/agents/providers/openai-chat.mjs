import { checkLimit, checkPairs, checkToolNames, demand, onlyKeys } from "./rules.mjs";

const messageKeys = {
  system: "name",
  developer: "name",
  user: "name",
  assistant: "name tool_calls refusal reasoning reasoning_content",
  tool: "name tool_call_id",
};

export function openaiChat({ body }) {
  const { model, messages, tools = [] } = body;
  const fields = `model messages tools tool_choice parallel_tool_calls stream stream_options max_tokens user store
    max_completion_tokens temperature top_p stop reasoning_effort verbosity response_format prompt_cache_key`;
  onlyKeys(body, fields, "");
  checkLimit("the token limit", body.max_tokens ?? body.max_completion_tokens, model);
  if (/^gpt-[56]/.test(model)) {
    demand(!body.max_tokens, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.");
    const reasons = body.reasoning_effort !== "none";
    demand(!(reasons && tools.length > 0), "Function tools with reasoning_effort need /v1/responses.");
  }
  if (/^gpt-4/.test(model)) demand(!body.reasoning_effort, "Unrecognized request argument: reasoning_effort");
  demand(body.tools?.length !== 0, "Invalid 'tools': empty array.");
  demand(body.tools || !body.tool_choice, "'tool_choice' is only allowed when 'tools' are specified.");
  for (const tool of tools) {
    demand(tool.type === "function", `Invalid value: '${tool.type}'. Value must be 'function'.`);
    onlyKeys(tool.function, "name description parameters strict", "tools.function.");
  }
  checkToolNames(tools.map((tool) => tool.function.name));

  const turns = [];
  for (const [at, message] of messages.entries()) {
    const { role, content, tool_calls: calls = [] } = message;
    demand(role in messageKeys, `Invalid role: '${role}'`);
    onlyKeys(message, `role content ${messageKeys[role]}`, `messages[${at}].`);
    for (const { type } of Array.isArray(content) ? content : []) {
      const isAllowed = type === "text" || (role === "user" && ["image_url", "file"].includes(type));
      demand(isAllowed, `messages[${at}]: a ${role} message cannot hold ${type}`);
    }
    for (const { id } of calls) demand(id.length <= 40, `messages[${at}].tool_calls.id: string too long`);
    if (role !== "tool" || messages[at - 1]?.role !== "tool") {
      turns.push({ calls: calls.map(({ id }) => id), results: [] });
    }
    if (role === "tool") turns.at(-1).results.push(message.tool_call_id);
  }
  checkPairs(turns);
  return { model, tools: tools.map((tool) => tool.function), signs: false };
}
