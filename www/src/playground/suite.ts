// The playground's prompt as the start of a suite.

import { stringify } from "yaml";
import { catalogFor } from "../connections/catalog.ts";
import { presetNames } from "../connections/places.ts";
import { addSuite, SUITE_FILE } from "../evaluate/workspace.ts";
import { fileName } from "../workspace/files.ts";
import { withProject } from "../workspace/trust.ts";
import { casesFile, promptFile } from "../workspace/writing.ts";
import { type Draft, modelsOf } from "./draft.ts";
import type { Reading } from "./reading.ts";

const EXPLANATION = `# The prompt runs as it does in the playground: its output is repaired, checked and asked for again,
# and one that stays invalid does not pass. Add cases to cases.yaml, and assertions here or there.
`;

/** The suite names a prompt file, so that the engine sends the same request and checks the reply the same way. */
export function openAsSuite(draft: Draft, { prompt, data }: Reading) {
  const name = fileName(draft.name);
  const models = [...new Set(draft.lanes.flatMap(modelsOf))];
  const suite = {
    description: draft.name,
    prompts: [`catalog://${name}`],
    providers: models,
    defaultTest: {
      options: { literalVars: true },
      assert: [{ type: "not-finish-reason", value: "content_filter" }],
    },
    tests: "file://cases.yaml",
  };
  const { [name]: _, ...otherPrompts } = draft.project.prompts ?? {};
  const project = {
    ...draft.project,
    prompts: Object.keys(otherPrompts).length > 0 ? otherPrompts : undefined,
  };
  const needed = catalogFor(models, JSON.stringify([prompt, data])) ?? {};
  addSuite(draft.name, SUITE_FILE, {
    [SUITE_FILE]: EXPLANATION + stringify(suite),
    "cases.yaml": casesFile([{ vars: data }]),
    [`prompts/${name}.md`]: promptFile(prompt, draft.lanes.slice(0, 1).flatMap(modelsOf)),
    "fairlead.yaml": stringify(withProject(needed, project, presetNames)),
  });
}
