// A prompt or suite is stored in parts: one for each field, and one for each of its files. Two tabs that edit
// different parts then keep both edits, and a keystroke does not write a whole folder.

/** The prompt and the suite that a new workspace starts with, and that an upgraded one keeps. */
export const FIRST_ID = "first";

const FILE = "files/";

/** By the part's name: a field, or `files/` and a path. */
export type Parts = Map<string, unknown>;

export function partsOf(content: object): Parts {
  const { files = {}, ...fields }: { files?: object } = content;
  const fileParts = Object.entries(files).map(([path, file]) => [FILE + path, file] as const);
  return new Map([...Object.entries(fields), ...fileParts]);
}

export const pathOf = (part: string) => (part.startsWith(FILE) ? part.slice(FILE.length) : undefined);

/** `blank` gives the fields that have no part. */
export function contentOf<Content extends object>(parts: Parts, blank: Content): Content {
  const fields: [string, unknown][] = [];
  const files: [string, unknown][] = [];
  for (const [part, value] of parts) {
    const path = pathOf(part);
    if (value === undefined) continue;
    if (path === undefined) fields.push([part, value]);
    else files.push([path, value]);
  }
  if ("files" in blank) fields.push(["files", Object.fromEntries(files)]);
  return { ...blank, ...Object.fromEntries(fields) };
}

/** A prompt or suite as its list shows it. */
export interface Listing {
  id: string;
  name: string;
  editedAt: number;
  /** It can still be restored. */
  isDeleted?: boolean;
}

export type Kind = "prompt" | "suite";

export const prefixes = (kind: Kind, id: string) => ({
  listing: `listing/${kind}/${id}`,
  parts: `${kind}/${id}/`,
  versions: `version/${kind}/${id}/`,
});
