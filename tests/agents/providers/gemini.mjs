import { checkLimit, checkPairs, checkSignature, checkToolNames, demand, onlyKeys } from "./rules.mjs";

const FOREIGN_CALL = "skip_thought_signature_validator";

export function gemini({ body: whole, path }) {
  const body = whole.generateContentRequest ?? whole;
  const [, model] = path.match(/models\/([^:]+):/);
  onlyKeys(body, "model contents systemInstruction tools toolConfig generationConfig", "");
  checkLimit("maxOutputTokens", body.generationConfig?.maxOutputTokens, model);
  for (const tool of body.tools ?? []) onlyKeys(tool, "functionDeclarations googleSearch", "tools.");
  const tools = body.tools?.flatMap((tool) => tool.functionDeclarations ?? []) ?? [];
  const searches = body.tools?.some((tool) => tool.googleSearch);
  demand(!(searches && tools.length > 0), "Built-in tools cannot be combined with function calling.");
  for (const tool of tools) onlyKeys(tool, "name description parametersJsonSchema", "functionDeclarations.");
  checkToolNames(
    tools.map(({ name }) => name),
    /^[a-zA-Z_][\w.:-]{0,63}$/,
  );

  for (const [at, { role, parts }] of body.contents.entries()) {
    demand(role === (at % 2 === 0 ? "user" : "model"), `contents[${at}]: user and model must alternate`);
    demand(parts.length > 0, `contents[${at}].parts must not be empty.`);
    for (const part of parts) {
      onlyKeys(part, "text thought thoughtSignature functionCall functionResponse inlineData", "parts.");
      const signature = part.thoughtSignature;
      if (signature && signature !== FOREIGN_CALL) checkSignature(signature, model);
    }
    const firstCall = parts.find((part) => part.functionCall);
    demand(!firstCall || firstCall.thoughtSignature, "Function call is missing a thought_signature.");
  }
  const names = (parts, key) => parts.filter((part) => part[key]).map((part) => part[key].name);
  checkPairs(
    body.contents.map(({ parts }) => ({
      calls: names(parts, "functionCall"),
      results: names(parts, "functionResponse"),
    })),
  );
  return { model, tools };
}
