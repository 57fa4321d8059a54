import type { Change, ColumnChange, EvalCell, EvalResult } from "fairlead/eval";
import { GitCompareArrows } from "lucide-react";
import { useCallback, useState } from "react";
import { Button, Segments, Select } from "../ui/controls.tsx";
import { count, decimal, plural } from "../ui/format.ts";
import { Section, Verbatim } from "../ui/layout.tsx";
import { percent } from "../ui/rules.ts";
import { useSettled } from "../ui/settled.ts";
import { Badge, Empty, Loading, Notice } from "../ui/states.tsx";
import { Table } from "../ui/Table.tsx";
import { Board, worstOf } from "./board.ts";
import { CaseTitle } from "./CaseTitle.tsx";
import { baselineOf, describeRun, loadRun, useRuns } from "./runs.ts";
import { ask } from "./service.ts";
import { Verdict } from "./Verdict.tsx";

const PAGE = 25;
const SIGNIFICANCE = 0.05;

/** An earlier run, or two of this run's columns. */
type Against = { run: string } | { columns: [number, number] };

/** Compares, and gives each change its two cells. */
async function compare(result: EvalResult, board: Board, against: Against) {
  const columns = "columns" in against ? against.columns : undefined;
  const earlier = "run" in against ? await loadRun(against.run) : result;
  const earlierBoard = columns ? board : new Board(earlier, earlier.cells);
  const comparison = await ask((service) => service.compareRuns(earlier, result, { columns }));
  function sidesOf({ case: caseIndex, column, earlierCase, earlierColumn }: Change) {
    return [
      {
        label: columns ? earlier.columns[earlierColumn]?.label : "Baseline run",
        repeats: earlierBoard.at(earlierCase, earlierColumn),
      },
      { label: result.columns[column]?.label, repeats: board.at(caseIndex, column) },
    ];
  }
  return { ...comparison, sidesOf };
}

function Side({ label, repeats }: { label?: string; repeats: readonly EvalCell[] }) {
  const cell = worstOf(repeats);
  const passed = repeats.filter(({ status }) => status === "pass").length;
  return (
    <div className="stack">
      <span className="row">
        {cell && <Verdict status={cell.status} />}
        {repeats.length > 1 && <Badge>{`${passed}/${repeats.length} passed`}</Badge>}
        <small className="clipped">{label}</small>
      </span>
      {cell?.output && <Verbatim>{cell.output}</Verbatim>}
      {cell?.status !== "pass" && <small>{cell?.reason}</small>}
    </div>
  );
}

interface ChangesProps {
  title: string;
  board: Board;
  changes: Change[];
  sidesOf: Awaited<ReturnType<typeof compare>>["sidesOf"];
}

function Changes({ title, board, changes, sidesOf }: ChangesProps) {
  const [limit, setLimit] = useState(PAGE);
  return (
    <Section title={`${title} (${count(changes.length)})`}>
      {changes.length === 0 && <p className="muted">None.</p>}
      {changes.slice(0, limit).map((change) => (
        <article key={`${change.case} ${change.column}`} className="card change">
          <h3 className="clipped">
            <small>{change.case + 1}</small> <CaseTitle {...board.cases[change.case]} />
          </h3>
          {sidesOf(change).map((side, index) => (
            <Side key={index} {...side} />
          ))}
        </article>
      ))}
      {changes.length > limit && <Button onPress={() => setLimit(limit + PAGE)}>Show more</Button>}
    </Section>
  );
}

function readingOf({ before, after, pValue }: ColumnChange) {
  if (pValue >= SIGNIFICANCE) return <Badge>{before === after ? "same rate" : "could be chance"}</Badge>;
  return after > before ? <Badge tone="good">better</Badge> : <Badge tone="bad">worse</Badge>;
}

/** Give it a new `key` whenever `against` changes. */
function Findings({ result, board, against }: { result: EvalResult; board: Board; against: Against }) {
  const [asked] = useState(against);
  const found = useSettled(useCallback(() => compare(result, board, asked), [result, board, asked]));
  if (!found) return <Loading>Comparing</Loading>;
  const { columns, regressions, fixes, unmatched, sidesOf } = found;
  return (
    <>
      {unmatched > 0 && <Notice>Left out, with nothing to match: {plural(unmatched, "cell")}.</Notice>}
      <Table
        label="Pass rates compared"
        rows={columns}
        columns={[
          { title: "Column", cell: ({ column }) => <code>{result.columns[column]?.label}</code> },
          { title: "Cases", numeric: true, cell: ({ compared }) => count(compared) },
          { title: "Baseline", numeric: true, cell: ({ before }) => percent(before) },
          { title: "Candidate", numeric: true, cell: ({ after }) => percent(after) },
          {
            title: "p (sign test)",
            numeric: true,
            cell: ({ pValue }) => (pValue < 0.001 ? "< 0.001" : decimal(pValue)),
          },
          { title: "Reading", cell: readingOf },
        ]}
      />
      <Changes title="Regressions" board={board} changes={regressions} sidesOf={sidesOf} />
      <Changes title="Fixes" board={board} changes={fixes} sidesOf={sidesOf} />
    </>
  );
}

const modes = [
  ["columns", "Two columns"],
  ["runs", "Two runs"],
] as const;

const hints = {
  columns: "Add a second provider or prompt.",
  runs: "No earlier run of this suite went to its end. Change the suite and run it again, or import a run.",
};

export function Compare({ id, result, board }: { id: string; result: EvalResult; board: Board }) {
  const history = useRuns((runs) => runs.history);
  const others = history
    .filter((entry) => entry.id !== id)
    .map((entry) => [entry.id, describeRun(entry)] as const);
  const baseline = baselineOf(id, history);
  const columns = result.columns.map(({ label }, index) => [String(index), label] as const);
  const [chosenMode, setMode] = useState<keyof typeof hints>();
  const mode = chosenMode ?? (baseline || columns.length === 1 ? "runs" : "columns");
  const [first, setFirst] = useState("0");
  const [second, setSecond] = useState("1");
  const [chosenRun, setRun] = useState<string>();
  const run = chosenRun ?? baseline?.id ?? "";
  let against: Against | undefined;
  if (mode === "runs" && run) against = { run };
  if (mode === "columns" && columns.length > 1) against = { columns: [Number(first), Number(second)] };
  return (
    <div className="pane-body">
      <div className="fields">
        <Segments label="Compare" value={mode} options={modes} onChange={setMode} />
        {against && mode === "columns" && (
          <>
            <Select label="Baseline" value={first} options={columns} onChange={setFirst} />
            <Select label="Candidate" value={second} options={columns} onChange={setSecond} />
          </>
        )}
        {others.length > 0 && mode === "runs" && (
          <Select
            label="Baseline"
            value={run}
            options={run ? others : [["", "Choose a run"], ...others]}
            onChange={setRun}
          />
        )}
      </div>
      {against ? (
        <Findings key={JSON.stringify(against)} result={result} board={board} against={against} />
      ) : (
        <Empty icon={GitCompareArrows} title="Nothing to compare with yet">
          <p>{hints[mode]}</p>
        </Empty>
      )}
    </div>
  );
}
