import type { AdminEvent, AuditEvent, BudgetStatus, Page } from "fairlead";
import { useState } from "react";
import { Confirm } from "../ui/Confirm.tsx";
import { Button } from "../ui/controls.tsx";
import { count, usd, utcDate, utcTime } from "../ui/format.ts";
import { Facts, Meter } from "../ui/layout.tsx";
import { percent } from "../ui/rules.ts";
import { Badge, Notice } from "../ui/states.tsx";
import { figure, Table } from "../ui/Table.tsx";
import { amend, useList, useReply } from "./admin.ts";
import { Paged } from "./Loaded.tsx";

const NEARLY_SPENT = 0.8;
/** A budget counts as refusing calls for this long after it refused one. */
const REFUSING_MS = 3_600_000;
const periods = { total: "in all", day: "a day", month: "a month" };

function Shares({ title, shares }: { title: string; shares: BudgetStatus["byModel"] }) {
  const rows = Object.entries(shares).map(([name, share]) => ({ name, ...share }));
  if (rows.length === 0) return null;
  return (
    <Table
      label={`Spend by ${title.toLowerCase()}`}
      rows={rows.sort((a, b) => b.spentUsd - a.spentUsd)}
      columns={[
        { title, cell: ({ name }) => <code>{name}</code> },
        figure<(typeof rows)[number]>("Tokens", ({ tokens }) => count(tokens)),
        figure<(typeof rows)[number]>("Spent", ({ spentUsd }) => usd(spentUsd)),
      ]}
    />
  );
}

function periodStart({ period, resetsAt }: BudgetStatus): number {
  const start = new Date(resetsAt ?? 0);
  if (period === "day") start.setUTCDate(start.getUTCDate() - 1);
  if (period === "month") start.setUTCMonth(start.getUTCMonth() - 1);
  return start.getTime();
}

/** A call is refused when it might not fit, which can be long before the budget looks spent. */
function useLastDenial(budget: BudgetStatus): AuditEvent | undefined {
  const query = { budget: budget.name, from: String(periodStart(budget)), limit: "1" };
  const latest = useReply<Page<AuditEvent | AdminEvent>>("/audit", query).data?.data[0];
  return latest?.type === "budget.denied" ? latest : undefined;
}

function Budget({ budget }: { budget: BudgetStatus }) {
  const { name, period, ceilingUsd, spentUsd, reservedUsd, estimatedUsd, resetsAt } = budget;
  const [isResetting, setResetting] = useState(false);
  const used = spentUsd / ceilingUsd;
  const denial = useLastDenial(budget);
  const isRefusing = denial !== undefined && Date.now() - denial.time < REFUSING_MS;
  const tone = used >= 1 || isRefusing ? "bad" : used >= NEARLY_SPENT ? "warn" : "accent";
  const facts = {
    Spent: usd(spentUsd),
    Remaining: usd(budget.remainingUsd),
    Reserved: usd(reservedUsd),
    "Of that spent, estimated": estimatedUsd > 0 ? usd(estimatedUsd) : null,
  };
  return (
    <section className="card stack budget" aria-label={name}>
      <div className="spread">
        <div className="row">
          <h2>{name}</h2>
          <Badge tone={tone}>{percent(used)} used</Badge>
          {isRefusing && <Badge tone="bad">refusing calls</Badge>}
        </div>
        <Button look="quiet" onPress={() => setResetting(true)}>
          Reset
        </Button>
      </div>
      {denial && (
        <Notice tone="warn">{`It last refused a call at ${utcTime(denial.time)}: ${denial.error?.message}`}</Notice>
      )}
      <Facts large facts={facts} />
      <Meter parts={{ [tone]: used, neutral: reservedUsd / ceilingUsd }} />
      <small>
        {usd(ceilingUsd)} {periods[period]}
        {resetsAt !== null && `, starting afresh on ${utcDate(resetsAt)} (UTC)`}
      </small>
      <div className="tiles">
        <Shares title="Model" shares={budget.byModel} />
        <Shares title="Client" shares={budget.byAgent} />
      </div>
      {isResetting && (
        <Confirm
          title={`Reset ${name}?`}
          action="Reset"
          onConfirm={() => amend("POST", `/budgets/${encodeURIComponent(name)}/reset`)}
          onClose={() => setResetting(false)}
        >
          The {usd(spentUsd)} spent in this period is forgotten, and the whole ceiling can be spent again.
        </Confirm>
      )}
    </section>
  );
}

export function Budgets() {
  const list = useList<BudgetStatus>("/budgets");
  return (
    <Paged
      list={list}
      none={["No budgets", "Add one under “budgets” in the catalog to put a ceiling on spend."]}
    >
      {(budgets) => (
        <div className="tiles">
          {budgets.map((budget) => (
            <Budget key={budget.name} budget={budget} />
          ))}
        </div>
      )}
    </Paged>
  );
}
