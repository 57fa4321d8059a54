// A folder's files, and reading those that are dropped or chosen.

import type { DropItem } from "react-aria-components";

/** By path. A file that is not UTF-8 stays bytes. */
export type Files = Record<string, string | Uint8Array>;

const MOST_FILES = 2000;
const MOST_MEGABYTES = 100;

/** Hidden files, such as `.env`, are where keys live. */
const isWanted = (name: string) => !name.startsWith(".") && name !== "node_modules";

export async function* walk(
  items: Iterable<DropItem> | AsyncIterable<DropItem>,
  folder = "",
): AsyncGenerator<[string, File]> {
  for await (const item of items) {
    if (item.kind === "text" || !isWanted(item.name)) continue;
    if (item.kind === "file") yield [folder + item.name, await item.getFile()];
    else yield* walk(item.getEntries(), `${folder}${item.name}/`);
  }
}

const chosen = (list: FileList | null) =>
  [...(list ?? [])]
    .map((file): [string, File] => [file.webkitRelativePath || file.name, file])
    .filter(([path]) => path.split("/").every(isWanted));

/** Asks for files, or for a folder. Call it from a click. It never settles if the user cancels. */
export function chooseFiles(what: "files" | "folder"): Promise<[string, File][]> {
  const input = document.createElement("input");
  Object.assign(input, { type: "file", multiple: true, webkitdirectory: what === "folder" });
  input.click();
  return new Promise((resolve) => input.addEventListener("change", () => resolve(chosen(input.files))));
}

function decode(bytes: Uint8Array): Files[string] {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    return bytes;
  }
}

export async function readFiles(
  found: Iterable<[string, File]> | AsyncIterable<[string, File]>,
): Promise<Files> {
  const files: [string, Files[string]][] = [];
  let size = 0;
  for await (const [path, file] of found) {
    size += file.size;
    if (files.length === MOST_FILES || size > MOST_MEGABYTES * 2 ** 20) {
      throw new Error(
        `That is more than ${MOST_FILES} files or ${MOST_MEGABYTES} MB. Choose a smaller folder.`,
      );
    }
    files.push([path, decode(new Uint8Array(await file.arrayBuffer()))]);
  }
  if (files.length === 0) throw new Error("There were no files to add. Hidden files are left out.");
  return Object.fromEntries(files);
}

export const bytesOf = (content: Files[string]) =>
  typeof content === "string" ? new TextEncoder().encode(content) : content.slice();

export const baseName = (path: string) => path.slice(path.lastIndexOf("/") + 1);

/** The name of the one folder that holds all of the files, if there is one, and the files by paths within it. */
export function unwrapFolder(files: Files): { folder?: string; files: Files } {
  const entries = Object.entries(files);
  const folder = entries[0]?.[0].split("/")[0];
  if (!entries.every(([path]) => path.startsWith(`${folder}/`))) return { files };
  const within = entries.map(([path, content]) => [path.slice(path.indexOf("/") + 1), content]);
  return { folder, files: Object.fromEntries(within) };
}

/** A name as part of a path, on any system. */
export function fileName(name: string): string {
  const parts = name
    .split("/")
    .map((part) => part.replace(/[^\p{L}\p{N}_.-]+/gu, "-").replace(/^[.-]+|[.-]+$/g, ""));
  return parts.filter(Boolean).join("/") || "prompt";
}
