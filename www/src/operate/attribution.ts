// Whom a run is attributed to, as filters and tables name it. A tag is the query parameter `tag:KEY`.

import type { Query } from "../shell/route.ts";

export const TAG = "tag:";

export const isTag = (parameter: string) => parameter.startsWith(TAG);

export const describeTags = (tags: Query = {}) =>
  Object.entries(tags)
    .map(([key, value]) => `${key}=${value}`)
    .join(", ");

/** The tags among `filters`, by their keys. */
export const tagsIn = (filters: Query): Query =>
  Object.fromEntries(
    Object.entries(filters).flatMap(([name, value]) =>
      isTag(name) ? [[name.slice(TAG.length), value]] : [],
    ),
  );

/** Reads `team=search, env=prod` as filters. A comma that no `key=` follows is part of a value. */
export function readTags(text: string): Query {
  const pairs = text.replace(/[\s,]+$/, "").split(/,(?=[^,=]*=)/);
  const filters = pairs.filter(Boolean).map((pair) => {
    const [, key, value] = pair.match(/^\s*([^=]*[^=\s])\s*=\s*(.*\S)\s*$/) ?? [];
    if (!key) throw new Error(`Write each tag as key=value, such as team=search. \`${pair.trim()}\` is not.`);
    return [TAG + key, value];
  });
  return Object.fromEntries(filters);
}
