import type { StatsRow } from "fairlead";
import { count, spend } from "../ui/format.ts";

export const spendOf = (row: StatsRow) => spend(row.spendUsd, row.unpricedAttempts > 0);

export const tokensOf = (row: StatsRow) =>
  count(row.inputTokens + row.cacheReadTokens + row.cacheWriteTokens + row.outputTokens);
