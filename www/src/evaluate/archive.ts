// Saved runs. A cell is written before it is shown, so a reload in mid-run keeps all that was seen.

import type { EvalCell, EvalPlan, EvalResult } from "fairlead/eval";
import { get } from "idb-keyval";
import { database, keysUnder, valuesUnder, write } from "../storage/database.ts";
import { FIRST_ID } from "../storage/parts.ts";

/** Which run this is, and of what. */
export interface RunIdentity {
  id: string;
  suiteId: string;
  /** The path of the suite's file. A folder may hold several suites. */
  file?: string;
}

export interface RunEntry extends RunIdentity {
  title: string;
  startedAt: number;
  savedAt: number;
  status: EvalResult["status"] | "unfinished";
  /** Of the cells that ran. Null for a run that never ended. */
  passRate: number | null;
}

type Start = Pick<EvalResult, "description" | "columns" | "cases" | "repeat" | "startedAt"> & {
  total: number;
};

export const ENTRY = "entry/";

const entryOf = (identity: RunIdentity, { description, startedAt }: Start | EvalResult): RunEntry => ({
  ...identity,
  title: description || "Untitled suite",
  startedAt,
  savedAt: Date.now(),
  status: "unfinished",
  passRate: null,
});

const progressKeys = async (id: string) =>
  Object.fromEntries((await keysUnder(`progress/${id}/`)).map((key) => [key, undefined]));

export async function saveStart(
  run: RunIdentity,
  { description, columns, cases, repeat, cells: total }: EvalPlan,
) {
  const start = { description, columns, cases, repeat, total, startedAt: Date.now() };
  await write({ [ENTRY + run.id]: entryOf(run, start), [`progress/${run.id}/start`]: start });
}

export const saveCells = (id: string, batch: number, cells: EvalCell[]) =>
  write({ [`progress/${id}/cells/${batch}`]: cells });

export async function saveResult(run: RunIdentity, result: EvalResult) {
  const { passed, failed, errors } = result.totals;
  const passRate = passed / (passed + failed + errors || 1);
  const entry: RunEntry = { ...entryOf(run, result), status: result.status, passRate };
  await write({ [ENTRY + run.id]: entry, [`result/${run.id}`]: result, ...(await progressKeys(run.id)) });
}

export const savedResult = (id: string) => get<EvalResult>(`result/${id}`, database);

/** Version 0.1.0 had one suite, and did not note how a run ended. */
async function upgraded(entry: RunEntry): Promise<RunEntry> {
  if (entry.suiteId) return entry;
  const status = (await savedResult(entry.id))?.status ?? "unfinished";
  const whole: RunEntry = { ...entry, suiteId: FIRST_ID, status };
  await write({ [ENTRY + entry.id]: whole });
  return whole;
}

/** The last saved comes first. */
export async function listRuns(suiteId: string): Promise<RunEntry[]> {
  const entries = await Promise.all((await valuesUnder<RunEntry>(ENTRY)).map(upgraded));
  return entries.filter((entry) => entry.suiteId === suiteId).sort((a, b) => b.savedAt - a.savedAt);
}

/** What a run that never ended left behind. */
export async function savedProgress(id: string) {
  const start = await get<Start>(`progress/${id}/start`, database);
  const batches = await valuesUnder<EvalCell[]>(`progress/${id}/cells/`);
  return start && { ...start, cells: batches.flat() };
}

export async function deleteRun(id: string) {
  await write({ [ENTRY + id]: undefined, [`result/${id}`]: undefined, ...(await progressKeys(id)) });
}

export async function deleteRunsOf(suiteId: string) {
  for (const { id } of await listRuns(suiteId)) await deleteRun(id);
}
