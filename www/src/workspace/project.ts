// Finding and reading a project's catalog and prompt files.

import { type Catalog, parseCatalog } from "fairlead";
import { parse } from "yaml";
import type { Files } from "./files.ts";
import { trustedPart, withProject } from "./trust.ts";

/** Its first group is the project's folder, with its final `/`. */
const PROJECT_FILE = /^(.*?\/)??(fairlead\.(ya?ml|json)|prompts\/.*\.md)$/i;

export const isProjectFile = (path: string) => PROJECT_FILE.test(path);

/** These two take a path within the project. */
export const isCatalogFile = (path: string) => /^fairlead\.(ya?ml|json)$/.test(path);
export const isPromptFile = (path: string) => /^prompts\/.*\.md$/i.test(path);

/** The folders that hold a catalog or prompt files, the shallowest first. */
export function projectFolders(files: Files): string[] {
  const folders = Object.keys(files)
    .filter(isProjectFile)
    .map((path) => path.match(PROJECT_FILE)?.[1] ?? "");
  return [...new Set(folders)].sort((a, b) => a.length - b.length);
}

/** The catalog file and the prompt files of the project in `folder`, by their paths within it. */
export function projectFiles(files: Files, folder: string): Record<string, string> {
  const texts = Object.entries(files).flatMap(([path, content]) =>
    path.startsWith(folder) && typeof content === "string"
      ? [[path.slice(folder.length), content] as const]
      : [],
  );
  return Object.fromEntries(texts.filter(([path]) => isCatalogFile(path) || isPromptFile(path)));
}

/** Reads `projectFiles` into the page's catalog. `written` is what was taken from the project's own. */
export async function readProject(files: Record<string, string>, page: Catalog, presets: readonly string[]) {
  const sources = Object.entries(files).map(([name, text]) => ({ name, text }));
  const { name = "fairlead.yaml", text = "" } = sources.find(({ name }) => isCatalogFile(name)) ?? {};
  const written = trustedPart(parse(text, { merge: true, prettyErrors: false }) ?? {});
  const joined = { name, text: JSON.stringify(withProject(page, written, presets), null, 2) };
  const promptFiles = sources.filter(({ name }) => isPromptFile(name));
  return { catalog: await parseCatalog(joined, promptFiles), written };
}
