import { useState } from "react";
import type { Action } from "../ui/controls.tsx";
import { deferredDialog } from "../ui/Deferred.tsx";
import { chooseFiles, type Files, fileName } from "../workspace/files.ts";
import { LibraryBar } from "../workspace/LibraryBar.tsx";
import { SaveToFolder } from "../workspace/SaveToFolder.tsx";
import { promptFile } from "../workspace/writing.ts";
import { blankDraft, type Draft, exampleDraft, modelsOf, prompts } from "./draft.ts";
import { read } from "./reading.ts";
import { servedName } from "./snippets.ts";

const ImportPrompts = deferredDialog(() => import("./ImportPrompts.tsx"));

function textsOf({ name, messages, variables, lanes, schema, example, project: _, ...settings }: Draft) {
  const filled = Object.entries(settings).filter(([, value]) => value);
  return {
    Name: name,
    Messages: messages.map(({ role, template }) => `[${role}]\n${template}`).join("\n\n"),
    Variables: variables.map(({ name, value }) => `${name}: ${value}`).join("\n"),
    Schema: schema,
    Example: example,
    Settings: filled.map(([key, value]) => `${key}: ${value}`).join("\n"),
    Models: lanes.map((lane) => modelsOf(lane).join(", then ")).join("\n"),
  };
}

/** Each prompt's file, with the models of its first column. */
async function filesOf(ids: string[]): Promise<{ files: Files; note?: string }> {
  const files: Files = {};
  const faulty: string[] = [];
  for (const draft of await Promise.all(ids.map(prompts.contentOf))) {
    const { prompt, faults } = read(draft);
    const models = draft.lanes.slice(0, 1).flatMap(modelsOf).map(servedName);
    if ([...faults.keys()].some((place) => !place.startsWith("variable"))) faulty.push(draft.name);
    else files[`prompts/${fileName(draft.name)}.md`] = promptFile(prompt, models);
  }
  return {
    files,
    note: faulty.length > 0 ? `Left out until their errors are fixed: ${faulty.join(", ")}.` : undefined,
  };
}

export function PromptBar() {
  const [chosen, setChosen] = useState<[string, File][]>();
  const [saving, setSaving] = useState<Awaited<ReturnType<typeof filesOf>>>();
  const library = () => prompts.useLibrary.getState();
  const allIds = () => library().listings.flatMap(({ id, isDeleted }) => (isDeleted ? [] : [id]));
  const starts: Action[] = [
    ["Blank prompt", () => prompts.add(blankDraft)],
    ["The example", () => prompts.add(exampleDraft)],
    ["From a project's folder", () => chooseFiles("folder").then(setChosen)],
    ["From prompt files", () => chooseFiles("files").then(setChosen)],
  ];
  const actions: Action[] = [
    ["Save to a folder", () => filesOf([library().openId]).then(setSaving)],
    ["Save all prompts", () => filesOf(allIds()).then(setSaving)],
  ];
  return (
    <>
      <LibraryBar library={prompts} title="Prompt" starts={starts} actions={actions} textsOf={textsOf} />
      {chosen && <ImportPrompts chosen={chosen} onClose={() => setChosen(undefined)} />}
      {saving && <SaveToFolder name="prompts" {...saving} onClose={() => setSaving(undefined)} />}
    </>
  );
}
