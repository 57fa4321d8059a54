// A suite may have a key written in it. That runs, and is left out of what is saved.

import { isAlias, isScalar, parseDocument, visit } from "yaml";
import type { Files } from "./workspace.ts";

const KEY_NAME = /(api|[-_])key([-_].*)?$|auth(orization)?$|secret|[-_]pass$|password|credential|token$/i;
const KEY_IN_URL = /^https?:.*[?&][\w-]*(key|token|secret)=(?!\{\{)/i;
const MENTION = /key|auth|secret|pass|credential|token/i;
const FROM_ENVIRONMENT = /^(Bearer )?\{\{\s*env\.\w+\s*\}\}$/;
/** Where a suite holds cases and schemas, whose members may have any name. */
const CASE_DATA = new Set(["vars", "value", "metadata"]);

/** Where keys are written in a YAML or JSON text. It may be half typed. */
function rangesOfKeys(text: string): [number, number][] {
  if (!MENTION.test(text)) return [];
  const ranges = new Map<number, number>();
  const document = parseDocument(text, { uniqueKeys: false });
  visit(document, {
    Pair(_, { key, value }) {
      const name = isScalar(key) ? String(key.value) : "";
      if (CASE_DATA.has(name)) return visit.SKIP;
      const written = isAlias(value) ? value.resolve(document) : value;
      if (!isScalar(written) || !written.range || !written.value) return;
      const said = String(written.value);
      if (!(KEY_NAME.test(name) ? !FROM_ENVIRONMENT.test(said) : KEY_IN_URL.test(said))) return;
      const [start, end] = written.range;
      ranges.set(start, start + text.slice(start, end).trimEnd().length);
    },
  });
  return [...ranges].sort(([a], [b]) => a - b);
}

function blanked(text: string): string {
  let kept = "";
  let position = 0;
  for (const [start, end] of rangesOfKeys(text)) {
    kept += `${text.slice(position, start)}""`;
    position = end;
  }
  return kept + text.slice(position);
}

type Content = Files[string];

/** Every keystroke saves every file, and parsing the unchanged ones again would be felt. */
const known = new Map<string, [content: Content, saved: Content | undefined]>();

/** YAML or JSON that is not UTF-8 cannot be searched here, so it is not saved at all. */
function savedForm(path: string, content: Content) {
  if (!/\.(ya?ml|json)$/i.test(path)) return content;
  if (known.get(path)?.[0] !== content) {
    known.set(path, [content, typeof content === "string" ? blanked(content) : undefined]);
  }
  return known.get(path)?.[1];
}

export function withoutKeys(files: Files): Files {
  const saved = Object.entries(files).map(([path, content]) => [path, savedForm(path, content)] as const);
  return Object.fromEntries(
    saved.flatMap(([path, content]) => (content === undefined ? [] : [[path, content]])),
  );
}

export const isSavedWhole = (path: string, content: Content) => savedForm(path, content) === content;
