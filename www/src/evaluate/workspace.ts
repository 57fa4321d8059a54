// The suites: their files, and how to run them.

import { create } from "zustand";
import { rules } from "../ui/rules.ts";
import { baseName, type Files, unwrapFolder } from "../workspace/files.ts";
import { openLibrary } from "../workspace/library.ts";
import { exampleFiles } from "./example.ts";

/** The file that `fairlead eval` looks for first. */
export const SUITE_FILE = "fairlead.eval.yaml";

export interface Suite {
  name: string;
  files: Files;
  /** The path of the file that is the suite. */
  suite: string;
  /** A file whose cases replace the suite's own; empty for none. */
  cases: string;
  /** A model that replaces the default grader; empty for none. */
  grader: string;
  repeat: string;
  concurrency: string;
  maxCostUsd: string;
  throughGateway: boolean;
  reusesAnswers: boolean;
}

const blank: Suite = {
  name: "suite",
  files: {},
  suite: SUITE_FILE,
  cases: "",
  grader: "",
  repeat: "",
  concurrency: "",
  maxCostUsd: "",
  throughGateway: false,
  reusesAnswers: true,
};

type File = Files[string];

/** Every keystroke looks at every file, and reading the unchanged ones again would be felt. */
const known = new Map<string, { file: File; saved?: File }>();

/** A file without the keys that are written in it. YAML or JSON that is not UTF-8 cannot be searched for them. */
export function savedFile(path: string, file: File): File | undefined {
  if (!/\.(ya?ml|json)$/i.test(path)) return file;
  if (known.get(path)?.file !== file) {
    known.set(path, { file, saved: typeof file === "string" ? rules().withoutCredentials(file) : undefined });
  }
  return known.get(path)?.saved;
}

export const exampleSuite: Suite = {
  ...blank,
  name: "ticket-triage",
  suite: "suite.yaml",
  files: exampleFiles,
};

export const suites = await openLibrary<Suite>({ kind: "suite", blank, savedFile }, exampleSuite);

export const useSuite = () => suites.useLibrary((state) => state.content);

export const currentSuite = () => suites.useLibrary.getState().content;

/** The file in this tab's editor. Where the suite has no such file, the editor shows the suite's own. */
export const useOpenFile = create(() => "");

suites.useLibrary.subscribe((now, before) => {
  if (now.openId !== before.openId) useOpenFile.setState("");
});

export const addSuite = (name: string, suite: string, files: Files) =>
  suites.add({ ...blank, name, suite, files });

export function editFile(path: string, text: string) {
  suites.edit({ files: { ...currentSuite().files, [path]: text } });
}

export function removeFile(path: string) {
  const { files, cases } = currentSuite();
  const { [path]: _, ...rest } = files;
  suites.edit({ files: rest, cases: cases === path ? "" : cases }, `removing ${baseName(path)}`);
}

export const mayHoldCases = (path: string) => /\.(csv|tsv|xlsx|jsonl?|ya?ml)$/i.test(path);

/** The names that the command line looks for, in its order, and then their usual variants. */
const USUAL_NAMES = [
  /^fairlead\.eval\.(ya?ml|json)$/i,
  /^promptfooconfig\.(ya?ml|json)$/i,
  /^promptfooconfig.*\.(ya?ml|json)$/i,
];

function hasProviders(path: string, file: File): boolean {
  if (typeof file !== "string") return false;
  if (/\.json$/i.test(path)) return /^\s*\{.*"providers"\s*:/s.test(file);
  return /\.ya?ml$/i.test(path) && /^["']?providers["']?\s*:/m.test(file);
}

/** The shallowest file that has a usual name, or failing that the shallowest that lists providers. */
function suiteAmong(files: Files): string | undefined {
  const depth = (path: string) => path.split("/").length;
  const rank = (path: string) => USUAL_NAMES.findIndex((name) => name.test(baseName(path)));
  const named = Object.keys(files).filter((path) => rank(path) >= 0);
  const listing = Object.entries(files).flatMap(([path, file]) => (hasProviders(path, file) ? [path] : []));
  const candidates = named.length > 0 ? named : listing;
  return candidates.sort((a, b) => depth(a) - depth(b) || rank(a) - rank(b) || a.localeCompare(b))[0];
}

/** With a suite among them, the files become a new suite. Otherwise they join the open one. */
export function addFiles(added: Files) {
  const { folder, files: within } = unwrapFolder(added);
  const found = suiteAmong(within);
  if (found) return addSuite(folder ?? baseName(found).replace(/\.\w+$/, ""), found, within);

  const suite = currentSuite();
  const files = { ...suite.files };
  let { cases } = suite;
  for (const [name, content] of Object.entries(added)) {
    const namesakes = Object.keys(suite.files).filter((path) => baseName(path) === name);
    const path = (namesakes.length === 1 && namesakes[0]) || name;
    files[path] = content;
    const isNamed = String(files[suite.suite]).includes(`/${baseName(name)}`);
    if (/\.(csv|tsv|xlsx|jsonl)$/i.test(name)) cases = isNamed ? "" : path;
    useOpenFile.setState(path);
  }
  suites.edit({ files, cases }, "adding files");
}

/** The way from the suite's folder to `path`, which is how the engine names files. */
export function fromSuite(suite: string, path: string): string {
  const from = suite.split("/").slice(0, -1);
  const to = path.split("/");
  while (from.length > 0 && from[0] === to[0]) {
    from.shift();
    to.shift();
  }
  return [...from.map(() => ".."), ...to].join("/");
}
