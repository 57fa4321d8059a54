// The engine evaluates here, so that the page stays responsive however large the suite.

import { expose } from "comlink";
import { createEngine, type EngineOptions } from "fairlead";
import {
  compareRuns,
  type EvalPlan,
  type EvalResult,
  type EvaluateOptions,
  exportResult,
  readResult,
  SuiteError,
  type SuiteProblem,
  summarize,
} from "fairlead/eval";
import { messageOf } from "../ui/format.ts";
import { savedProgress, savedResult } from "./archive.ts";

export interface Job {
  engine: Pick<EngineOptions, "catalog" | "env">;
  options: EvaluateOptions;
}

export interface Check {
  plan?: Omit<EvalPlan, "cases"> & { cases: number };
  problems: SuiteProblem[];
}

export type Page = Required<Pick<EvaluateOptions, "onStart" | "onCells" | "sandbox">>;

let stopper = new AbortController();

const engineFor = (options: Job["engine"]) => createEngine({ ...options, logger() {} });

async function check({ engine, options }: Job): Promise<Check> {
  try {
    const plan = await (await engineFor(engine)).planEvaluation(options);
    return { plan: { ...plan, cases: plan.cases.length }, problems: [] };
  } catch (error) {
    if (error instanceof SuiteError) return { problems: error.problems };
    // Shown beside the suite like any problem, so that what caused it can still be edited.
    return { problems: [{ file: null, line: null, path: "", message: messageOf(error) }] };
  }
}

async function evaluate({ engine, options }: Job, page: Page): Promise<EvalResult> {
  stopper = new AbortController();
  return (await engineFor(engine)).evaluate({
    ...options,
    signal: stopper.signal,
    sandbox: (job) => page.sandbox(job),
    onStart: (plan) => page.onStart(plan),
    onCells: (cells, progress) => page.onCells(cells, progress),
  });
}

/** A saved run. One that a reload cut short reads as cancelled, with the cells that had finished. */
async function load(id: string): Promise<EvalResult> {
  const result = await savedResult(id);
  if (result) return result;
  const progress = await savedProgress(id);
  if (!progress) throw new Error("This run is no longer saved.");
  const { total, ...run } = progress;
  run.cells.sort((a, b) => a.case - b.case || a.column - b.column || a.repeat - b.repeat);
  const summaries = await summarize(run.cells, run.columns.length);
  const sum = (key: "passed" | "failed" | "errors" | "skipped" | "costUsd" | "gradingCostUsd") =>
    summaries.reduce((amount, summary) => amount + (summary[key] ?? 0), 0);
  const totals = {
    done: total,
    total,
    passed: sum("passed"),
    failed: sum("failed"),
    errors: sum("errors"),
    skipped: sum("skipped") + total - run.cells.length,
    costUsd: sum("costUsd") + sum("gradingCostUsd"),
    elapsedMs: 0,
  };
  const warnings = ["The page was closed or reloaded before this run ended."];
  return {
    ...run,
    version: 1,
    status: "cancelled",
    success: false,
    summaries,
    totals,
    warnings,
    comparison: null,
  };
}

export const service = {
  check,
  evaluate,
  stop: () => stopper.abort(),
  load,
  compareRuns,
  exportResult,
  readResult,
};

expose(service);
