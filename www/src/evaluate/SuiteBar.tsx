import { useState } from "react";
import type { Action } from "../ui/controls.tsx";
import { download } from "../ui/download.ts";
import { baseName, chooseFiles, type Files, fileName } from "../workspace/files.ts";
import { LibraryBar } from "../workspace/LibraryBar.tsx";
import { SaveToFolder } from "../workspace/SaveToFolder.tsx";
import { deleteRunsOf } from "./archive.ts";
import {
  addSuite,
  exampleSuite,
  removeFile,
  SUITE_FILE,
  type Suite,
  savedFile,
  suites,
  useSuite,
} from "./workspace.ts";

const BLANK = `prompts:
  - "Answer in one word: {{ question }}"

providers:
  - echo

tests:
  - vars:
      question: What is the capital of France?
    assert:
      - type: icontains
        value: Paris
`;

function textsOf({ name, files, ...settings }: Suite) {
  const texts = Object.entries(files).map(([path, file]) => [
    path,
    typeof file === "string" ? file : `${file.length} bytes`,
  ]);
  const lines = Object.entries(settings).map(([key, value]) => `${key}: ${value}`);
  return { Name: name, ...Object.fromEntries(texts), Settings: lines.join("\n") };
}

function Save({ onClose }: { onClose(): void }) {
  const { name, files } = useSuite();
  const saved: Files = {};
  for (const [path, file] of Object.entries(files)) saved[path] = savedFile(path, file) ?? file;
  const blanked = Object.keys(files).filter((path) => saved[path] !== files[path]);
  const note =
    blanked.length > 0 ? `The keys that are written in ${blanked.join(", ")} are left out.` : undefined;
  return <SaveToFolder name={fileName(name)} files={saved} note={note} onClose={onClose} />;
}

interface SuiteBarProps {
  /** The file in the editor. */
  open: string;
  onFiles(files: [string, File][]): void;
}

export function SuiteBar({ open, onFiles }: SuiteBarProps) {
  const { files, suite } = useSuite();
  const [isSaving, setSaving] = useState(false);
  const starts: Action[] = [
    ["Blank suite", () => addSuite("suite", SUITE_FILE, { [SUITE_FILE]: BLANK })],
    ["The example", () => suites.add(exampleSuite)],
    ["From a project's folder", () => chooseFiles("folder").then(onFiles)],
    ["From a suite's files", () => chooseFiles("files").then(onFiles)],
  ];
  const ofOtherFile: Action[] = [
    ["Use this file as the suite", () => suites.edit({ suite: open }, "choosing another file as the suite")],
    ["Remove this file", () => removeFile(open)],
  ];
  const actions: Action[] = [
    ["Download this file", () => download(baseName(open), files[open] ?? "")],
    ...(open === suite ? [] : ofOtherFile),
    ["Save to a folder", () => setSaving(true)],
  ];
  return (
    <>
      <LibraryBar
        library={suites}
        title="Suite"
        starts={starts}
        actions={actions}
        textsOf={textsOf}
        onErase={deleteRunsOf}
      />
      {isSaving && <Save onClose={() => setSaving(false)} />}
    </>
  );
}
