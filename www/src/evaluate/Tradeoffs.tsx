import { dot, gridY, type PlotOptions, ruleX, text } from "@observablehq/plot";
import type { ColumnSummary, EvalResult } from "fairlead/eval";
import { useMemo } from "react";
import { Chart } from "../ui/Chart.tsx";
import { count, decimal } from "../ui/format.ts";
import { duration, percent, usd } from "../ui/rules.ts";
import { Notice } from "../ui/states.tsx";
import { type Column, figure, Table } from "../ui/Table.tsx";

type Row = ColumnSummary & { label: string; number: number; color: string };

const COLORS = 6;

/** A cost that leaves some calls out would flatter its column. */
const costPerThousand = ({ costUsd, costIncomplete, passed, failed, errors }: Row) =>
  costUsd === null || costIncomplete ? null : (costUsd / (passed + failed + errors || 1)) * 1000;

function scatter(
  rows: Row[],
  x: (row: Row) => number | null,
  label: string,
  format: typeof usd,
): PlotOptions {
  const points = rows.filter((row) => row.passRate !== null && x(row) !== null);
  const most = Math.max(...points.map((row) => x(row) ?? 0), 0) || 1;
  const title = (row: Row) => `${row.label}\n${percent(row.passRate)} · ${format(x(row))}`;
  const interval = { y1: (row: Row) => row.interval?.[0], y2: (row: Row) => row.interval?.[1] };
  return {
    height: 280,
    marginLeft: 44,
    marginBottom: 40,
    x: {
      label,
      labelAnchor: "center",
      labelArrow: false,
      domain: [0, most * 1.1],
      insetLeft: 12,
      ticks: 4,
      tickFormat: format,
    },
    y: { label: null, domain: [0, 1], ticks: 5, tickSize: 0, tickFormat: percent },
    color: { type: "identity" },
    marks: [
      gridY({ ticks: 5 }),
      ruleX(points, { x, ...interval, stroke: "color", strokeWidth: 2, strokeOpacity: 0.5 }),
      dot(points, { x, y: "passRate", r: 9, fill: "color", title, tip: true }),
      text(points, { x, y: "passRate", text: "number", fill: "var(--surface)", fontWeight: 600 }),
    ],
  };
}

function columnsFor(rows: Row[]): Column<Row>[] {
  const metrics = [...new Set(rows.flatMap((row) => Object.keys(row.metrics)))];
  const key = ({ number, color, label }: Row) => (
    <span className="row">
      <span className="legend" style={{ background: color }}>
        {number}
      </span>
      <code>{label}</code>
    </span>
  );
  const ofDecisions: Column<Row>[] = [
    figure("Accuracy", (row) => percent(row.accuracy)),
    figure("Brier score", (row) => decimal(row.brier)),
  ];
  return [
    { title: "Column", cell: key },
    figure("Pass rate", (row) => percent(row.passRate)),
    figure("95% interval", (row) => row.interval?.map(percent).join(" – ") ?? percent(null)),
    figure("Errors", (row) => count(row.errors)),
    figure("Per 1,000 calls", (row) => usd(costPerThousand(row))),
    figure("p50", (row) => duration(row.latencyMs?.p50)),
    figure("p95", (row) => duration(row.latencyMs?.p95)),
    figure("Tokens", (row) => count(row.inputTokens + row.outputTokens)),
    ...(rows.some((row) => row.accuracy !== null) ? ofDecisions : []),
    ...metrics.map((metric) => figure<Row>(`Mean ${metric}`, (row) => decimal(row.metrics[metric]))),
  ];
}

export default function Tradeoffs({ result }: { result: EvalResult }) {
  const { rows, byCost, byLatency } = useMemo(() => {
    const rows = result.summaries.map((summary, index) => ({
      ...summary,
      label: result.columns[index]?.label ?? "",
      number: index + 1,
      color: `var(--series-${index % COLORS})`,
    }));
    return {
      rows,
      byCost: scatter(rows, costPerThousand, "Cost of 1,000 calls", usd),
      byLatency: scatter(rows, (row) => row.latencyMs?.p50 ?? null, "Median latency", duration),
    };
  }, [result]);
  const unpriced = rows.filter((row) => costPerThousand(row) === null).map(({ label }) => label);
  return (
    <div className="pane-body">
      <div className="tiles">
        <Chart title="Pass rate against cost" options={byCost} />
        <Chart title="Pass rate against latency" options={byLatency} />
      </div>
      {unpriced.length > 0 && <Notice>No price, so not plotted against cost: {unpriced.join(", ")}.</Notice>}
      <Table label="Columns" columns={columnsFor(rows)} rows={rows} />
    </div>
  );
}
