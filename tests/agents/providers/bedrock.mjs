import { checkThinking } from "./anthropic.mjs";
import { checkLimit, checkPairs, checkSignature, checkToolNames, demand, onlyKeys } from "./rules.mjs";

export function bedrock({ body, path, text }) {
  const model = decodeURIComponent(path.split("/")[2]);
  const fields = "messages system toolConfig inferenceConfig outputConfig additionalModelRequestFields";
  onlyKeys(body, `${fields} additionalModelResponseFieldPaths requestMetadata`, "");
  const limit = body.inferenceConfig?.maxTokens;
  checkLimit("maxTokens", limit, model);
  checkThinking(body.additionalModelRequestFields?.thinking, model, limit);
  demand(text.split('"cachePoint":').length <= 5, "A maximum of 4 cache points may be provided.");

  const tools = body.toolConfig?.tools.flatMap((tool) => tool.toolSpec ?? []) ?? [];
  checkToolNames(tools.map(({ name }) => name));
  for (const { description, inputSchema } of tools) {
    demand(description !== "", "toolSpec.description must have length greater than or equal to 1");
    demand(inputSchema.json.type === "object", "toolSpec.inputSchema.json.type must be object");
  }

  const blocks = [...(body.system ?? []), ...body.messages.flatMap(({ content }) => content)];
  for (const block of blocks.flatMap((block) => [block, ...(block.toolResult?.content ?? [])])) {
    onlyKeys(block, "text image document toolUse toolResult reasoningContent cachePoint", "content.");
    demand(block.text?.trim() !== "", "The text field in the ContentBlock object is blank.");
    demand(body.toolConfig || !block.toolUse, "The toolConfig field must be defined when using toolUse.");
    if (block.reasoningContent) checkSignature(block.reasoningContent.reasoningText.signature, model);
  }
  for (const [at, { role }] of body.messages.entries()) {
    demand(role === (at % 2 === 0 ? "user" : "assistant"), "A conversation must alternate between roles.");
  }
  const ids = (content, key) => content.filter((block) => block[key]).map((block) => block[key].toolUseId);
  checkPairs(
    body.messages.map(({ content }) => ({
      calls: ids(content, "toolUse"),
      results: ids(content, "toolResult"),
    })),
  );
  return { model, tools };
}
