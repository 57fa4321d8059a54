// The engine evaluates here, so that the page stays responsive however large the suite.

import { expose } from "comlink";
import {
  type Catalog,
  CatalogError,
  createEngine,
  type Driver,
  type DriverCall,
  type DriverEvent,
} from "fairlead";
import {
  compareRuns,
  type EvalPlan,
  type EvalResult,
  type EvaluateOptions,
  exportResult,
  readResult,
  type Sandbox,
  SuiteError,
  type SuiteProblem,
  summarize,
} from "fairlead/eval";
import { BROWSER, UNCONNECTED, unconnected } from "../connections/drivers.ts";
import { messageOf } from "../ui/format.ts";
import { isPromptFile, readProject } from "../workspace/project.ts";
import { answers, removeOldAnswers } from "./answers.ts";
import * as archive from "./archive.ts";

export interface Job {
  /** The page's own. */
  catalog: Catalog;
  env: object;
  /** `folder` leads from the suite to the project's files. */
  project?: { files: Record<string, string>; folder: string; presets: string[] };
  reusesAnswers: boolean;
  options: EvaluateOptions;
}

export interface Check {
  plan?: Omit<EvalPlan, "cases"> & { cases: number };
  problems: SuiteProblem[];
}

export interface Page extends Required<Pick<EvaluateOptions, "onStart" | "onCells" | "sandbox">> {
  askModel(call: DriverCall): Promise<DriverEvent>;
  stopModel(runId: string): void;
  onStorageFault(error: string): void;
}

let stopper = new AbortController();

async function engineFor({ catalog, env, project }: Job, page?: Page) {
  const browser: Driver = async ({ signal, ...call }) => {
    if (!page) throw new Error("a check calls no model");
    signal.addEventListener("abort", () => page.stopModel(call.runId));
    return page.askModel(call);
  };
  return createEngine({
    catalog: project ? (await readProject(project.files, catalog, project.presets)).catalog : catalog,
    env,
    drivers: { [BROWSER]: browser, [UNCONNECTED]: unconnected },
    logger() {},
  });
}

/** Whatever went wrong is shown beside the suite, so that what caused it can still be edited. */
function problemsOf(error: unknown, { project }: Job): SuiteProblem[] {
  if (error instanceof SuiteError) return error.problems;
  if (error instanceof CatalogError && project && error.problem.file) {
    const { file, line, path, message } = error.problem;
    // The catalog was rewritten before the engine read it, so its lines are not the user's.
    return [{ file: project.folder + file, line: (isPromptFile(file) && line) || null, path, message }];
  }
  return [{ file: null, line: null, path: "", message: messageOf(error) }];
}

async function check(job: Job, sandbox: Sandbox): Promise<Check> {
  try {
    const engine = await engineFor(job);
    const plan = await engine.planEvaluation({ ...job.options, sandbox: (script) => sandbox(script) });
    return { plan: { ...plan, cases: plan.cases.length }, problems: [] };
  } catch (error) {
    return { problems: problemsOf(error, job) };
  }
}

async function evaluate(job: Job, run: archive.RunIdentity, page: Page): Promise<EvalResult> {
  stopper = new AbortController();
  const report = (error: unknown) => page.onStorageFault(String(error));
  let batches = 0;
  let saved: Promise<unknown> = Promise.resolve();
  /** The page is told nothing until it has been saved, and is told in order. */
  function afterSaving(saving: Promise<void>, tell: () => void) {
    saved = Promise.all([saved, saving.catch(report)]).then(() => void tell());
  }
  const engine = await engineFor(job, page);
  const result = await engine.evaluate({
    ...job.options,
    signal: stopper.signal,
    cache: job.reusesAnswers ? answers : undefined,
    sandbox: (script) => page.sandbox(script),
    onStart: (plan) => afterSaving(archive.saveStart(run, plan), () => page.onStart(plan)),
    onCells: (cells, progress) =>
      afterSaving(archive.saveCells(run.id, batches++, cells), () => page.onCells(cells, progress)),
  });
  await saved;
  await archive.saveResult(run, result).then(removeOldAnswers).catch(report);
  return result;
}

/** A saved run. One that a reload cut short reads as cancelled, with the cells that had finished. */
async function load(id: string): Promise<EvalResult> {
  const result = await archive.savedResult(id);
  if (result) return result;
  const progress = await archive.savedProgress(id);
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
  const warnings = [
    "The page was closed or reloaded before this run ended, or it is still running in another tab.",
  ];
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
