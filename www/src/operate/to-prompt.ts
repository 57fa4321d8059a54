// A stored run as a prompt in the playground.

import type { Prompt, RunRecord } from "fairlead";
import { GATEWAY } from "../connections/keys.ts";
import { prompts } from "../playground/draft.ts";
import { draftOf } from "../playground/reading.ts";
import { textOf } from "../ui/format.ts";
import { literalTemplate } from "../workspace/writing.ts";
import { askedIn } from "./record.ts";

/** The last thing that the user said becomes a variable, since that is what changes from run to run. */
export function openInPlayground(run: RunRecord) {
  const asked = askedIn(run);
  const input = asked.findLast(({ role }) => role === "user");
  const messages = asked.map((message) => ({
    role: message.role,
    template: message === input ? "{{ input }}" : literalTemplate(textOf(message)),
  }));
  const prompt: Prompt = {
    ...run.parameters,
    messages,
    models: run.model ? [`${GATEWAY}/${run.model}`] : [],
  };
  prompts.add({
    ...draftOf(`${run.prompt ?? "run"}-${run.id.slice(-6)}`, prompt),
    variables: input ? [{ id: 1, name: "input", value: textOf(input), isJson: false }] : [],
  });
}
