import { gridY, type PlotOptions, rectY, ruleY } from "@observablehq/plot";
import type { Stats, StatsRow } from "fairlead";
import { Activity } from "lucide-react";
import { useMemo } from "react";
import { navigate } from "../shell/route.ts";
import { Chart } from "../ui/Chart.tsx";
import { Segments } from "../ui/controls.tsx";
import { count, roughDuration, usd } from "../ui/format.ts";
import { Facts, Section } from "../ui/layout.tsx";
import { percent } from "../ui/rules.ts";
import { Empty } from "../ui/states.tsx";
import { figure, Table } from "../ui/Table.tsx";
import { useAddress } from "./address.ts";
import { useList, useReply } from "./admin.ts";
import { FirstCall } from "./FirstCall.tsx";
import { Gaps, Loaded, Paged } from "./Loaded.tsx";
import { spendOf, tokensOf } from "./stats.ts";

const DAY_MS = 86_400_000;

const spans = [
  ["7", "7 days"],
  ["30", "30 days"],
  ["90", "90 days"],
] as const;

function daily(rows: StatsRow[], from: string, y: "runs" | "spendUsd"): PlotOptions {
  const format = y === "runs" ? count : usd;
  const x = (row: StatsRow) => new Date(row.day ?? from);
  const title = (row: StatsRow) =>
    `${row.day}\n${count(row.runs)} runs, ${count(row.errors)} failed\n${spendOf(row)}`;
  const most = Math.max(...rows.map((row) => row[y]), y === "runs" ? 4 : 0) || 1;
  const tomorrow = new Date((Math.floor(Date.now() / DAY_MS) + 1) * DAY_MS);
  // Each label stands under the middle of its day's bar, counting back from today.
  const days = (tomorrow.getTime() - Date.parse(from)) / DAY_MS;
  const ticks = [0, 1, 2, 3].map(
    (step) => new Date(tomorrow.getTime() - (0.5 + step * Math.round(days / 4)) * DAY_MS),
  );
  return {
    height: 190,
    marginLeft: 56,
    x: { type: "utc", domain: [new Date(from), tomorrow], ticks, tickFormat: "%b %-d" },
    y: { label: null, domain: [0, most], nice: 4, ticks: 4, tickSize: 0, tickFormat: format },
    marks: [
      gridY({ ticks: 4 }),
      rectY(rows, { x, y, interval: "day", fill: "var(--series-0)", title, tip: true }),
      y === "runs" ? rectY(rows, { x, y: "errors", interval: "day", fill: "var(--bad-solid)" }) : null,
      ruleY([0], { strokeOpacity: 0.3 }),
    ],
  };
}

function Breakdown({ by, title, from }: { by: "model" | "client"; title: string; from: string }) {
  const list = useList<StatsRow>("/stats", { from, groupBy: by });
  return (
    <Section title={`By ${by}`}>
      <Paged list={list} none={["Nothing yet", "No run was recorded in these days."]}>
        {(rows) => (
          <Table
            label={`By ${by}`}
            rows={rows.toSorted((a, b) => b.spendUsd - a.spendUsd)}
            opener={({ [by]: name }) =>
              name ? () => navigate("operate/runs", { [by]: name, from }) : undefined
            }
            columns={[
              { title, cell: (row) => (row[by] ? <code>{row[by]}</code> : `Before a ${by} was known`) },
              figure<StatsRow>("Runs", (row) => count(row.runs)),
              figure<StatsRow>("Failed", (row) => count(row.errors)),
              figure<StatsRow>("Attempts", (row) => count(row.attempts)),
              figure<StatsRow>("Failovers", (row) => count(row.failovers)),
              figure<StatsRow>("Refusals", (row) => count(row.refusals)),
              figure<StatsRow>("Tokens", tokensOf),
              figure<StatsRow>("p50", (row) => roughDuration(row.p50LatencyMs)),
              figure<StatsRow>("p95", (row) => roughDuration(row.p95LatencyMs)),
              figure<StatsRow>("Spend", spendOf),
            ]}
          />
        )}
      </Paged>
    </Section>
  );
}

function Totals({ stats: { total, data }, from }: { stats: Stats; from: string }) {
  const charts = useMemo(
    () => [daily(data, from, "runs"), daily(data, from, "spendUsd")] as const,
    [data, from],
  );
  const turnedAway = total.shed + total.rateLimited + total.forbidden;
  if (total.runs + turnedAway === 0) {
    return (
      <Empty icon={Activity} title="No runs in these days">
        <FirstCall />
      </Empty>
    );
  }
  const lookups = total.cacheHits + total.cacheMisses;
  const facts = {
    Runs: count(total.runs),
    Spend: spendOf(total),
    Failed: `${count(total.errors)} · ${percent(total.errors / (total.runs || 1))}`,
    Failovers: count(total.failovers),
    Refusals: count(total.refusals),
    "Over budget": count(total.budgetDenials),
    "Turned away": turnedAway > 0 ? count(turnedAway) : null,
    "Cache hits": lookups > 0 ? `${count(total.cacheHits)} · ${percent(total.cacheHits / lookups)}` : null,
    Tokens: tokensOf(total),
    "Latency, p95": roughDuration(total.p95LatencyMs),
  };
  return (
    <>
      <div className="card totals">
        <Facts large facts={facts} />
        <small>
          Failed leaves out refused runs. Failovers and refusals count each model that was passed over or
          declined. Latencies are estimated from a histogram.
          {lookups > 0 && " The rate of cache hits is of the requests that looked in the cache."}
        </small>
      </div>
      <div className="tiles">
        <Chart title="Runs a day (UTC), with failures in red" options={charts[0]} />
        <Chart title="Spend a day (UTC)" options={charts[1]} />
      </div>
      <Breakdown by="model" title="Model" from={from} />
      <Breakdown by="client" title="Client" from={from} />
    </>
  );
}

export default function Overview() {
  const { filters, go } = useAddress();
  const span = spans.find(([days]) => days === filters.days)?.[0] ?? "30";
  const from = new Date(Date.now() - (Number(span) - 1) * DAY_MS).toISOString().slice(0, 10);
  const stats = useReply<Stats>("/stats", { from, groupBy: "day" });
  return (
    <>
      <Segments label="Period" value={span} options={spans} onChange={(days) => go({ days })} />
      <Gaps gaps={stats.data?.gaps} />
      <Loaded query={stats}>{(stats) => <Totals stats={stats} from={from} />}</Loaded>
    </>
  );
}
