import { checkLimit, checkPairs, checkSignature, checkToolNames, demand, onlyKeys } from "./rules.mjs";

const blocksOf = (content) => (typeof content === "string" ? [{ type: "text", text: content }] : content);

const blockKeys = {
  text: "text citations",
  image: "source",
  document: "source title",
  tool_use: "id name input",
  tool_result: "tool_use_id content is_error",
  tool_reference: "tool_name",
  tool_addition: "tool",
  tool_removal: "tool",
};

function checkBlock(block, body) {
  if (block.type === "thinking") {
    onlyKeys(block, "type thinking signature", "thinking.");
    return checkSignature(block.signature, body.model);
  }
  demand(block.type in blockKeys, `Input tag '${block.type}' does not match any of the expected tags`);
  onlyKeys(block, `type cache_control ${blockKeys[block.type]}`, `${block.type}.`);
  if (block.type === "text")
    demand(block.text.trim(), "text content blocks must contain non-whitespace text");
  if (block.type === "tool_use")
    demand(/^[\w-]+$/.test(block.id), "tool_use.id: String should match pattern");
  if (block.type === "tool_reference") {
    const isDefined = body.tools.some(({ name }) => name === block.tool_name);
    demand(isDefined, `Tool reference '${block.tool_name}' not found in available tools`);
  }
  if (block.type === "tool_result")
    for (const inner of blocksOf(block.content ?? [])) checkBlock(inner, body);
}

export function checkThinking(thinking, model, limit) {
  if (!thinking) return;
  const types = /-4-5/.test(model) ? ["enabled", "disabled"] : ["adaptive", "disabled"];
  demand(types.includes(thinking.type), `thinking.type: ${thinking.type} is not supported on this model`);
  demand(!(thinking.budget_tokens >= limit), "`max_tokens` must be greater than `thinking.budget_tokens`");
}

export function anthropic({ body, text, headers, path }) {
  const { model, messages, tools = [] } = body;
  const betas = headers["anthropic-beta"] ?? "";
  const fields = `model messages system tools tool_choice max_tokens stream metadata thinking output_config
    temperature top_p top_k stop_sequences cache_control`;
  onlyKeys(body, betas.includes("context-management") ? `${fields} context_management` : fields, "");
  demand(headers["anthropic-version"], "anthropic-version: header is required");
  demand(
    path.includes("count_tokens") !== "max_tokens" in body,
    "max_tokens: required, except when counting",
  );
  checkLimit("max_tokens", body.max_tokens, model, 0);
  checkThinking(body.thinking, model, body.max_tokens);
  const isOlder = /-4-5/.test(model);
  demand(!(isOlder && body.output_config?.effort), "This model does not support the effort parameter.");
  demand(
    text.split('"cache_control":').length <= 5,
    "A maximum of 4 blocks with cache_control may be provided.",
  );

  checkToolNames(
    tools.map(({ name }) => name),
    /^[a-zA-Z0-9_-]{1,128}$/,
  );
  for (const tool of tools) {
    if (tool.type?.startsWith("web_search_2")) {
      onlyKeys(tool, "type name max_uses allowed_domains blocked_domains user_location", "tools.web_search.");
      continue;
    }
    const known = "name description input_schema strict cache_control defer_loading eager_input_streaming";
    onlyKeys(tool, known, "tools.");
    demand(tool.input_schema?.type === "object", "tools.input_schema.type: Input should be 'object'");
  }

  for (const block of blocksOf(body.system ?? [])) checkBlock(block, body);
  for (const [at, { role, content }] of messages.entries()) {
    demand(content.length > 0, `messages.${at}: all messages must have non-empty content`);
    for (const block of blocksOf(content)) checkBlock(block, body);
    if (role !== "system") continue;
    demand(!isOlder, `messages.${at}: this model takes only the roles user and assistant`);
    demand(messages[at - 1]?.role === "user", `messages.${at}: it must follow a user message`);
  }
  demand(messages.at(-1).role !== "assistant", "This model does not support assistant message prefill.");
  const turns = messages.filter(({ role }) => role !== "system").map(({ content }) => blocksOf(content));
  const ids = (blocks, type, key) => blocks.filter((block) => block.type === type).map((block) => block[key]);
  checkPairs(
    turns.map((blocks) => ({
      calls: ids(blocks, "tool_use", "id"),
      results: ids(blocks, "tool_result", "tool_use_id"),
    })),
  );

  const isVisible = (tool) => !tool.defer_loading || text.includes(`"tool_name":"${tool.name}"`);
  return { model, tools: tools.filter((tool) => tool.input_schema && isVisible(tool)) };
}
