// Saved runs. Cells are written as they finish, so a reload in mid-run keeps what was paid for.

import type { EvalCell, EvalPlan, EvalResult } from "fairlead/eval";
import { delMany, get, getMany, keys, set, setMany } from "idb-keyval";
import { database } from "../storage.ts";

export interface RunEntry {
  id: string;
  title: string;
  startedAt: number;
  savedAt: number;
  /** Null for a run that never ended. */
  passRate: number | null;
}

type Start = Pick<EvalResult, "description" | "columns" | "cases" | "repeat" | "startedAt"> & {
  total: number;
};

export const newRunId = () => `${Date.now()}-${Math.random().toString(36).slice(2)}`;

const keysUnder = async (prefix: string) =>
  (await keys<string>(database)).filter((key) => key.startsWith(prefix));

/** Another tab may delete one between the two reads. */
const valuesUnder = async <Value>(prefix: string) =>
  (await getMany<Value>(await keysUnder(prefix), database)).filter((value) => value !== undefined);

function saveWithEntry(id: string, key: string, run: Start | EvalResult, passRate: number | null) {
  const title = run.description || "Untitled suite";
  const entry: RunEntry = { id, title, startedAt: run.startedAt, savedAt: Date.now(), passRate };
  return setMany(Object.entries({ [`entry/${id}`]: entry, [key]: run }), database);
}

export async function saveStart(id: string, { description, columns, cases, repeat, cells: total }: EvalPlan) {
  const start = { description, columns, cases, repeat, total, startedAt: Date.now() };
  await saveWithEntry(id, `progress/${id}/start`, start, null);
}

export const saveCells = async (id: string, batch: number, cells: EvalCell[]) =>
  set(`progress/${id}/cells/${batch}`, cells, database);

export async function saveResult(id: string, result: EvalResult) {
  const { passed, failed, errors } = result.totals;
  await saveWithEntry(id, `result/${id}`, result, passed / (passed + failed + errors || 1));
  await delMany(await keysUnder(`progress/${id}/`), database);
}

/** The last saved comes first. */
export async function listRuns(): Promise<RunEntry[]> {
  const entries = await valuesUnder<RunEntry>("entry/");
  return entries.sort((a, b) => b.savedAt - a.savedAt);
}

export const savedResult = (id: string) => get<EvalResult>(`result/${id}`, database);

/** What a run that never ended left behind. */
export async function savedProgress(id: string) {
  const start = await get<Start>(`progress/${id}/start`, database);
  const batches = await valuesUnder<EvalCell[]>(`progress/${id}/cells/`);
  return start && { ...start, cells: batches.flat() };
}

export async function deleteRun(id: string) {
  await delMany([`entry/${id}`, `result/${id}`, ...(await keysUnder(`progress/${id}/`))], database);
}
