// A section's filters and its open run are in the address, so that Back and a reload keep them.

import { navigate, type Query, useRoute } from "../shell/route.ts";
import { isTag } from "./attribution.ts";

export function useAddress() {
  const { path, query } = useRoute();
  const { run, ...filters } = query;
  const go = (query: Query) => navigate(path.join("/"), query);
  return { run, filters, go, openRun: (run: string) => go({ ...filters, run }) };
}

/** Only the filters that a section has, since the admin API refuses others. `tags` stands for every tag. */
export const only = (filters: Query, names: string[]): Query =>
  Object.fromEntries(Object.entries(filters).filter(([name]) => names.includes(isTag(name) ? "tags" : name)));
