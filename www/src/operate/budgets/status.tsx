// How much of a budget is used, and whether it is refusing calls.

import type { AdminEvent, AuditEvent, BudgetReport, Page } from "fairlead";
import { Meter } from "../../ui/layout.tsx";
import { percent } from "../../ui/rules.ts";
import { Badge } from "../../ui/states.tsx";
import { useReply } from "../admin.ts";

const NEARLY_SPENT = 0.8;
/** A budget counts as refusing calls for this long after it refused one. */
const REFUSING_MS = 3_600_000;

export const pathOf = (name: string) => `/budgets/${encodeURIComponent(name)}`;

function periodStart({ period, resetsAt }: BudgetReport): number {
  const start = new Date(resetsAt ?? 0);
  if (period === "day") start.setUTCDate(start.getUTCDate() - 1);
  if (period === "month") start.setUTCMonth(start.getUTCMonth() - 1);
  return start.getTime();
}

/** The last call that it refused in this period, unless it has been reset or changed since. */
export function useLastDenial(budget: BudgetReport, isWanted = true): AuditEvent | undefined {
  const query = { budget: budget.name, from: String(periodStart(budget)), limit: "1" };
  const latest = useReply<Page<AuditEvent | AdminEvent>>("/audit", query, isWanted).data?.data[0];
  return latest?.type === "budget.denied" ? latest : undefined;
}

/** A call is refused when it might not fit, which can be long before the budget looks spent. */
function useIsRefusing(budget: BudgetReport): boolean {
  // All budgets share this one request, which spares most of them a request of their own.
  const denials = useReply<Page<AuditEvent>>("/audit", { type: "budget.denied", limit: "100" }).data;
  const isRecent = (event?: AuditEvent) => event !== undefined && Date.now() - event.time < REFUSING_MS;
  const mayBeRefusing =
    denials !== undefined &&
    (denials.data.some((event) => event.error?.budget === budget.name && isRecent(event)) ||
      (denials.nextCursor !== null && isRecent(denials.data.at(-1))));
  return isRecent(useLastDenial(budget, mayBeRefusing));
}

export function Usage({ budget }: { budget: BudgetReport }) {
  const { ceilingUsd, spentUsd, reservedUsd } = budget;
  const used = ceilingUsd > 0 ? spentUsd / ceilingUsd : 1;
  const isRefusing = useIsRefusing(budget);
  const tone = used >= 1 || isRefusing ? "bad" : used >= NEARLY_SPENT ? "warn" : "accent";
  return (
    <span className="row gauge">
      <Meter parts={{ [tone]: used, neutral: reservedUsd / ceilingUsd }} />
      <Badge tone={tone}>{percent(used)} used</Badge>
      {isRefusing && <Badge tone="bad">refusing calls</Badge>}
    </span>
  );
}
