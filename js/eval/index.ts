// What can be done with an evaluation's results. Each function loads the tools build on first use.

import type { ColumnSummary, Comparison, EvalCell, EvalResult, ExportFormat } from "../generated/types.ts";
import { loadTools } from "../tools.ts";

export type {
  Approval,
  AssertionResult,
  CellStatus,
  Change,
  ColumnChange,
  ColumnSummary,
  Comparison,
  EvalCase,
  EvalCell,
  EvalColumn,
  EvalPlan,
  EvalProgress,
  EvalResult,
  ExportFormat,
  MissingKey,
  SandboxJob,
  SuiteProblem,
} from "../generated/types.ts";
export { SuiteError } from "./error.ts";
export type * from "./types.ts";

/** The text of a file. `html` is one page that needs no other file. */
export async function exportResult(result: EvalResult, format: ExportFormat): Promise<string> {
  return (await loadTools())().call((tools) => tools.exportResult(JSON.stringify(result), format));
}

/** The table that `fairlead eval` prints. */
export async function printResult(result: EvalResult, { width = 120, color = false } = {}): Promise<string> {
  return (await loadTools())().call((tools) => tools.printResult(JSON.stringify(result), width, color));
}

/** Reads a run that was exported as JSON. Rejects if the text is anything else. */
export async function readResult(text: string): Promise<EvalResult> {
  return JSON.parse((await loadTools())().call((tools) => tools.exportResult(text, "json")));
}

/**
 * What changed, with cases matched by id and columns by provider and prompt. `columns` compares one column
 * of `before` with one of `after` instead; both may be the same run.
 */
export async function compareRuns(
  before: EvalResult,
  after: EvalResult,
  { columns }: { columns?: [number, number] } = {},
): Promise<Comparison> {
  const texts = [JSON.stringify(before), JSON.stringify(after), JSON.stringify(columns ?? null)] as const;
  return JSON.parse((await loadTools())().call((tools) => tools.compareRuns(...texts)));
}

/** Each column's figures, for a run in progress. */
export async function summarize(cells: readonly EvalCell[], columns: number): Promise<ColumnSummary[]> {
  return JSON.parse((await loadTools())().call((tools) => tools.summarize(JSON.stringify(cells), columns)));
}

/** The rules that reports and the engine follow, for a program that shows runs or stores suites itself. */
export interface Rules {
  /** A rate from 0 to 1, as in `99.9%`. It never rounds a failure away to 100%, or a pass to 0%. */
  percent(rate: number): string;
  usd(amount: number): string;
  duration(ms: number): string;
  /** A suite's YAML or JSON file, which may be half typed, with each credential written in it blanked. */
  withoutCredentials(text: string): string;
}

export async function loadRules(): Promise<Rules> {
  const tools = await loadTools();
  return {
    percent: (rate) => tools().call((exports) => exports.formatPercent(rate)),
    usd: (amount) => tools().call((exports) => exports.formatUsd(amount)) ?? `$${amount}`,
    duration: (ms) => tools().call((exports) => exports.formatDuration(ms)),
    withoutCredentials: (text) => tools().call((exports) => exports.withoutCredentials(text)),
  };
}
