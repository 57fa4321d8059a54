// The address: `#/view/section?name=value`. It holds what Back should bring back, and never a key.

import { useMemo, useSyncExternalStore } from "react";

export type Query = Record<string, string>;

export interface Route {
  path: string[];
  query: Query;
}

function subscribe(notify: () => void) {
  addEventListener("hashchange", notify);
  return () => removeEventListener("hashchange", notify);
}

export function useRoute(): Route {
  const hash = useSyncExternalStore(subscribe, () => location.hash);
  return useMemo(() => {
    const [path = "", search] = hash.split("?");
    return { path: path.split("/").slice(1), query: Object.fromEntries(new URLSearchParams(search)) };
  }, [hash]);
}

/** Empty values are left out. */
export function withQuery(path: string, query: Query): string {
  const search = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  return search ? `${path}?${search}` : path;
}

export const addressOf = (path: string, query: Query = {}) => `#/${withQuery(path, query)}`;

export function navigate(path: string, query?: Query) {
  location.hash = addressOf(path, query);
}
