import { useCallback, useEffect, useEffectEvent } from "react";
import { pageCatalog } from "../connections/catalog.ts";
import { presetNames } from "../connections/places.ts";
import { Button } from "../ui/controls.tsx";
import { messageOf } from "../ui/format.ts";
import { Verbatim } from "../ui/layout.tsx";
import { Modal } from "../ui/Modal.tsx";
import { useSettled } from "../ui/settled.ts";
import { Loading } from "../ui/states.tsx";
import { readFiles } from "../workspace/files.ts";
import {
  isProjectFile,
  isPromptFile,
  projectFiles,
  projectFolders,
  readProject,
} from "../workspace/project.ts";
import { type Draft, prompts } from "./draft.ts";
import { draftOf } from "./reading.ts";

async function draftsIn(chosen: [string, File][]): Promise<Draft[]> {
  // Files that were chosen one by one have lost their folder.
  const placed = chosen.map(([path, file]): [string, File] => [
    /^[^/]*\.md$/i.test(path) ? `prompts/${path}` : path,
    file,
  ]);
  const wanted = placed.filter(([path]) => isProjectFile(path));
  const files = wanted.length > 0 ? await readFiles(wanted) : {};
  const own = projectFiles(files, projectFolders(files)[0] ?? "");
  const names = Object.keys(own)
    .filter(isPromptFile)
    .map((path) => path.slice("prompts/".length, -".md".length));
  if (names.length === 0)
    throw new Error("There are no prompt files here. A project keeps them as prompts/NAME.md.");
  const { catalog, written } = await readProject(own, pageCatalog(), presetNames);
  const project = { ...written, prompts: catalog.prompts };
  return names.map((name) => ({ ...draftOf(name, catalog.prompts?.[name] ?? {}), project }));
}

const namesakeOf = (draft: Draft) =>
  prompts.useLibrary.getState().listings.find(({ name, isDeleted }) => name === draft.name && !isDeleted);

async function addAll(drafts: Draft[], replaces: boolean) {
  for (const draft of drafts) {
    const namesake = replaces && namesakeOf(draft);
    if (namesake) {
      await prompts.open(namesake.id);
      // A prompt file holds no values to try it with.
      const { variables: _, ...written } = draft;
      prompts.edit(written, "importing its file");
    } else prompts.add(draft);
  }
}

/** Adds a project's prompt files, and asks only if some have the name of a prompt that is here. */
export default function ImportPrompts({ chosen, onClose }: { chosen: [string, File][]; onClose(): void }) {
  const found = useSettled(useCallback(() => draftsIn(chosen).catch(messageOf), [chosen]));
  const drafts = Array.isArray(found) ? found : [];
  const taken = drafts.filter(namesakeOf).map(({ name }) => name);
  const finish = (replaces: boolean) => addAll(drafts, replaces).then(onClose);
  const onFound = useEffectEvent(() => drafts.length > 0 && taken.length === 0 && finish(false));
  useEffect(() => {
    if (found) onFound();
  }, [found]);
  const footer = taken.length > 0 && (
    <>
      <Button onPress={() => finish(true)}>Replace</Button>
      <Button look="primary" autoFocus onPress={() => finish(false)}>
        Keep both
      </Button>
    </>
  );
  return (
    <Modal shape="alert" title="Import prompts" footer={footer} onClose={onClose}>
      {!found && <Loading>Reading the files</Loading>}
      {typeof found === "string" && <Verbatim>{found}</Verbatim>}
      {taken.length > 0 && (
        <p>You already have {taken.join(", ")}. A prompt that is replaced stays in its history.</p>
      )}
    </Modal>
  );
}
