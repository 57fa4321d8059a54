// A key's own budget is named by the key's id, which tells a reader nothing.

import type { BudgetReport, IssuedKey } from "fairlead";
import { useAll } from "../admin.ts";

export const useIssuedKeys = () => useAll<IssuedKey>("/keys");

export const useBudgetNames = () => useAll<BudgetReport>("/budgets").data?.rows.map(({ name }) => name) ?? [];

/** Gives the title of a budget by its name. */
export function useBudgetTitle(): (name: string) => string {
  const keys = useIssuedKeys().data?.rows;
  return (name) => {
    const key = keys?.find(({ id }) => id === name);
    return key ? `${key.name} (key …${key.hint})` : name;
  };
}
