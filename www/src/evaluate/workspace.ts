// The suite being worked on: its files, and how to run it.

import { create } from "zustand";
import { remembered } from "../storage.ts";
import { exampleFiles } from "./example.ts";
import { withoutKeys } from "./written-keys.ts";

/** By path. A file that is not UTF-8 stays bytes. */
export type Files = Record<string, string | Uint8Array>;

export interface Workspace {
  files: Files;
  suite: string;
  /** A file whose cases replace the suite's own; empty for none. */
  cases: string;
  /** The file in the editor. */
  open: string;
  repeat: string;
  concurrency: string;
  maxCostUsd: string;
  throughGateway: boolean;
}

export const useWorkspace = await remembered<Workspace>(
  "workspace",
  {
    files: exampleFiles,
    suite: "suite.yaml",
    cases: "",
    open: "suite.yaml",
    repeat: "",
    concurrency: "",
    maxCostUsd: "",
    throughGateway: false,
  },
  (workspace) => ({ ...workspace, files: withoutKeys(workspace.files) }),
);

/** The workspace before its set of files last changed, so that a slip can be undone. */
export const useReplaced = create<Workspace | null>(() => null);

export function changeUndoably(changes: Partial<Workspace>) {
  useReplaced.setState(useWorkspace.getState(), true);
  useWorkspace.setState(changes);
}

export const replaceWorkspace = (suite: string, files: Files) =>
  changeUndoably({ files, suite, open: suite, cases: "" });

export function removeFile(path: string) {
  const { files, suite, cases } = useWorkspace.getState();
  const { [path]: _, ...rest } = files;
  changeUndoably({ files: rest, open: suite, cases: cases === path ? "" : cases });
}

export const mayHoldCases = (path: string) => /\.(csv|tsv|jsonl?|ya?ml)$/i.test(path);

export const baseName = (path: string) => path.slice(path.lastIndexOf("/") + 1);

function isSuite([path, content]: [string, Files[string]]): boolean {
  if (/^promptfooconfig.*\.(ya?ml|json)$/i.test(baseName(path))) return true;
  if (typeof content !== "string") return false;
  if (/\.json$/i.test(path)) return /^\s*\{.*"providers"\s*:/s.test(content);
  return /\.ya?ml$/i.test(path) && /^["']?providers["']?\s*:/m.test(content);
}

/** With a suite among them, the files replace the workspace. Otherwise they join it. */
export function addFiles(added: Files) {
  const depth = (path: string) => path.split("/").length;
  const [suite] = Object.entries(added)
    .filter(isSuite)
    .map(([path]) => path)
    .sort((a, b) => depth(a) - depth(b) || a.localeCompare(b));
  if (suite) return replaceWorkspace(suite, added);

  const workspace = useWorkspace.getState();
  const files = { ...workspace.files };
  let { cases, open } = workspace;
  for (const [name, content] of Object.entries(added)) {
    const namesakes = Object.keys(workspace.files).filter((path) => baseName(path) === name);
    open = (namesakes.length === 1 && namesakes[0]) || name;
    files[open] = content;
    const isNamed = String(files[workspace.suite]).includes(`/${baseName(name)}`);
    if (/\.(csv|tsv|jsonl)$/i.test(name)) cases = isNamed ? "" : open;
  }
  changeUndoably({ files, cases, open });
}

/** The way from the suite's folder to `path`, which is how the engine names files. */
export function fromSuite(suite: string, path: string): string {
  const [from, to] = [suite.split("/").slice(0, -1), path.split("/")];
  while (from.length > 0 && from[0] === to[0]) {
    from.shift();
    to.shift();
  }
  return [...from.map(() => ".."), ...to].join("/");
}
