// Reading what is dropped or chosen.

import type { DropItem } from "react-aria-components";
import type { Files } from "./workspace.ts";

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

export const chosen = (list: FileList | null) =>
  [...(list ?? [])]
    .map((file): [string, File] => [file.webkitRelativePath || file.name, file])
    .filter(([path]) => path.split("/").every(isWanted));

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
        `That is more than ${MOST_FILES} files or ${MOST_MEGABYTES} MB. Add only what the suite uses.`,
      );
    }
    files.push([path, decode(new Uint8Array(await file.arrayBuffer()))]);
  }
  if (files.length === 0) throw new Error("There were no files to add. Hidden files are left out.");
  return Object.fromEntries(files);
}
