// The playground's prompt as the start of a suite.

import { stringify } from "yaml";
import { replaceWorkspace } from "../evaluate/workspace.ts";
import { type Draft, modelsOf, type Reading } from "./draft.ts";

export function openAsSuite(draft: Draft, { prompt, data }: Reading) {
  const { messages, outputType, outputSchema, temperature, maxTokens, effort } = prompt;
  const config = { temperature, max_tokens: maxTokens, reasoning_effort: effort };
  const hasConfig = Object.values(config).some((value) => value !== undefined);
  const models = [...new Set(draft.lanes.flatMap(modelsOf))];
  const suite = {
    description: draft.name,
    prompts: ["file://prompt.json"],
    providers: models.map((id) => (hasConfig ? { id, config: { ...config } } : id)),
    defaultTest: {
      // A list would otherwise become one case for each of its items.
      options: { disableVarExpansion: true },
      assert: outputType === "object" ? [{ type: "is-json", value: outputSchema }] : undefined,
    },
    tests: [{ vars: data }],
  };
  const chat = messages.map(({ role, template }) => ({ role, content: template }));
  replaceWorkspace("suite.yaml", {
    "suite.yaml": stringify(suite),
    "prompt.json": JSON.stringify(chat, null, 2),
  });
}
