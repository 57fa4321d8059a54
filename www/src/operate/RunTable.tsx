import type { RunRecord } from "fairlead";
import { count, spend, utcTime, words } from "../ui/format.ts";
import { durationOf, hasFailedOver, Outcome, tokensOf, wasLost } from "../ui/run.tsx";
import { Badge } from "../ui/states.tsx";
import { figure, Table } from "../ui/Table.tsx";

const statusOf = (run: RunRecord) => (
  <span className="row">
    <Outcome run={run} />
    {run.cache === "hit" && <Badge tone="accent">cached</Badge>}
    {run.parentId && <small>child run</small>}
    {hasFailedOver(run) && <small>failed over</small>}
    {run.servedByFallback && <small>by a fallback</small>}
    {run.error && run.status === "failed" && !run.refused && (
      <small>{wasLost(run) ? "lost" : words(run.error.class)}</small>
    )}
  </span>
);

const user = { title: "User", cell: (run: RunRecord) => <span className="name">{run.user?.id}</span> };

export function RunTable({ runs, onOpen }: { runs: RunRecord[]; onOpen(id: string): void }) {
  return (
    <Table
      label="Runs"
      rows={runs}
      opener={({ id }) =>
        () =>
          onOpen(id)
        }
      columns={[
        { title: "Started", cell: (run) => utcTime(run.startedAt) },
        { title: "Status", cell: statusOf },
        { title: "Client", cell: (run) => run.agentId },
        ...(runs.some(({ user }) => user) ? [user] : []),
        { title: "Route or prompt", cell: (run) => run.prompt },
        { title: "Model", cell: (run) => <code>{run.model}</code> },
        figure<RunRecord>("Attempts", (run) =>
          count(run.status === "running" || wasLost(run) ? null : run.attempts.length),
        ),
        figure<RunRecord>("Tokens", (run) => tokensOf(run.usage)),
        figure<RunRecord>("Time", durationOf),
        figure<RunRecord>("Cost", (run) => spend(run.totalCostUsd, run.costIncomplete)),
      ]}
    />
  );
}
