import type { AssertionResult, EvalCell } from "fairlead/eval";
import { useState } from "react";
import { vendorOf } from "../connections/catalog.ts";
import { ServerHint } from "../connections/ServerHint.tsx";
import { Select } from "../ui/controls.tsx";
import { count, decimal } from "../ui/format.ts";
import { Facts, Section, Verbatim } from "../ui/layout.tsx";
import { Modal } from "../ui/Modal.tsx";
import { duration, percent, usd } from "../ui/rules.ts";
import { Notice } from "../ui/states.tsx";
import { type Board, worstOf } from "./board.ts";
import { Verdict } from "./Verdict.tsx";

/** How Chromium, Firefox and Safari word it. */
const FAILED_FETCH = /Failed to fetch|NetworkError|Load failed/;

function Assertions({ results }: { results: AssertionResult[] }) {
  return (
    <ul className="assertions">
      {results.map(({ type, status, score, weight, reason, metric, code, children }, index) => (
        <li key={index}>
          <div className="spread">
            <span className="row">
              <Verdict status={status} /> <code>{type}</code>
            </span>
            <small>
              {[metric, `score ${decimal(score)}`, weight !== 1 && `weight ${weight}`]
                .filter(Boolean)
                .join(" · ")}
            </small>
          </div>
          {reason && <p className="muted">{reason}</p>}
          {code && status !== "pass" && <Verbatim>{code}</Verbatim>}
          {children.length > 0 && <Assertions results={children} />}
        </li>
      ))}
    </ul>
  );
}

function factsOf(cell: EvalCell) {
  return {
    Verdict: <Verdict status={cell.status} />,
    Score: decimal(cell.score),
    Answer: cell.cached ? "From the cache" : null,
    Time: duration(cell.latencyMs),
    Tokens:
      cell.inputTokens === null ? null : `${count(cell.inputTokens)} in, ${count(cell.outputTokens)} out`,
    Cost: usd(cell.costUsd),
    Grading: cell.gradingCostUsd ? usd(cell.gradingCostUsd) : null,
    Accuracy: cell.accuracy === null ? null : percent(cell.accuracy),
    "Brier score": cell.brier === null ? null : decimal(cell.brier),
  };
}

interface CellDetailsProps {
  board: Board;
  caseIndex: number;
  column: number;
  onClose(): void;
}

export function CellDetails({ board, caseIndex, column, onClose }: CellDetailsProps) {
  const repeats = board.at(caseIndex, column).toSorted((a, b) => a.repeat - b.repeat);
  const [chosen, choose] = useState("");
  const cell = repeats.find(({ repeat }) => String(repeat) === chosen) ?? worstOf(repeats);
  const { description, vars = {} } = board.cases[caseIndex] ?? {};
  if (!cell) return null;
  const isExplained = cell.status === "pass" || cell.assertions.some(({ reason }) => reason === cell.reason);
  return (
    <Modal shape="drawer" title={`Case ${caseIndex + 1} · ${board.columns[column]?.label}`} onClose={onClose}>
      {description && <p>{description}</p>}
      {repeats.length > 1 && (
        <Select
          label="Repeat"
          value={String(cell.repeat)}
          options={repeats.map(({ repeat, status }) => [String(repeat), `${repeat + 1}: ${status}`])}
          onChange={choose}
        />
      )}
      <Facts facts={factsOf(cell)} />
      {!isExplained && <Notice tone={cell.status === "fail" ? "bad" : "warn"}>{cell.reason}</Notice>}
      {cell.status === "error" && !cell.output && <ServerHint vendor={vendorOf(cell.model ?? "")} />}
      {cell.status === "error" && FAILED_FETCH.test(cell.reason) && (
        <Notice>{`The browser could not make this call. The server must be running, and allow \`${location.origin}\` (CORS).`}</Notice>
      )}
      {cell.output && (
        <Section title="Output">
          <Verbatim>{cell.output}</Verbatim>
        </Section>
      )}
      {cell.assertions.length > 0 && (
        <Section title="Assertions">
          <Assertions results={cell.assertions} />
        </Section>
      )}
      <Section title="Prompt">
        <Verbatim>{cell.prompt}</Verbatim>
      </Section>
      {Object.keys(vars).length > 0 && (
        <Section title="Variables">
          <dl className="pairs">
            {Object.entries(vars).map(([name, value]) => (
              <div key={name}>
                <dt>{name}</dt>
                <dd>{value}</dd>
              </div>
            ))}
          </dl>
        </Section>
      )}
    </Modal>
  );
}
