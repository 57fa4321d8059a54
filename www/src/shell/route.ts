import { useSyncExternalStore } from "react";

function subscribe(notify: () => void) {
  addEventListener("hashchange", notify);
  return () => removeEventListener("hashchange", notify);
}

/** The parts of `#/view/section`. The address holds nothing else. */
export function useRoute(): string[] {
  return useSyncExternalStore(subscribe, () => location.hash)
    .split("/")
    .slice(1);
}

export function navigate(...parts: string[]) {
  location.hash = `/${parts.join("/")}`;
}
