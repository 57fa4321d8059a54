// Starting, showing and keeping runs. They go on while another view is open.

import { proxy } from "comlink";
import type { Approval, EvalProgress, EvalResult } from "fairlead/eval";
import { create } from "zustand";
import { useKeys } from "../connections/keys.ts";
import { relayedDriver } from "../model/driver.ts";
import { newId, onWrittenElsewhere, reportStorageFault } from "../storage/database.ts";
import { localTime, messageOf } from "../ui/format.ts";
import { percent } from "../ui/rules.ts";
import * as archive from "./archive.ts";
import { Board } from "./board.ts";
import type { Job, Page } from "./engine.worker.ts";
import { createSandbox } from "./sandbox.ts";
import { ask, check, jobOf } from "./service.ts";
import { currentSuite, suites } from "./workspace.ts";

export interface Shown {
  id: string;
  board: Board;
  progress: EvalProgress;
  /** Absent while it runs. */
  result?: EvalResult;
}

interface Runs {
  /** Whose runs these are. It follows the open suite, once no run is under way. */
  suiteId?: string;
  history: archive.RunEntry[];
  activity: "idle" | "loading" | "running";
  shown?: Shown;
  failure?: string;
  /** The run that waits to be told whether keys may go to these hosts. */
  pending?: { job: Job; run: archive.RunIdentity; approvals: Approval[] };
}

export const useRuns = create<Runs>(() => ({ history: [], activity: "idle" }));

const NO_PROGRESS = { done: 0, passed: 0, failed: 0, errors: 0, skipped: 0, costUsd: 0, elapsedMs: 0 };

/** Lasts as long as the keys do. A yes covers one host and one key, so another key is asked about afresh. */
const approved = new Set<string>();
const grantsOf = ({ host, secrets }: Approval) => ["", ...secrets].map((secret) => `${host} ${secret}`);
const isApproved = (approval: Approval) => grantsOf(approval).every((grant) => approved.has(grant));

const openSuiteId = () => suites.useLibrary.getState().openId;

const newRun = () => ({ id: newId(), suiteId: openSuiteId(), file: currentSuite().suite });

async function readHistory() {
  const { suiteId = "" } = useRuns.getState();
  const history = (await archive.listRuns(suiteId).catch(reportStorageFault)) ?? [];
  if (suiteId === useRuns.getState().suiteId) useRuns.setState({ history });
  return history;
}

let lastActivity: Promise<void> = Promise.resolve();

/** Activities take turns. */
function during(activity: Runs["activity"], work: () => Promise<unknown>) {
  lastActivity = lastActivity.then(async () => {
    useRuns.setState({ activity, failure: undefined });
    const failure = await work().then(() => undefined, messageOf);
    await readHistory();
    useRuns.setState({ activity: "idle", failure });
  });
  return lastActivity;
}

function show(id: string, result: EvalResult) {
  useRuns.setState({
    shown: { id, result, progress: result.totals, board: new Board(result, result.cells) },
  });
}

async function evaluate(asked: Job, run: archive.RunIdentity, approvals: Approval[]) {
  const { id } = run;
  const sandbox = createSandbox();
  const model = relayedDriver();
  let board: Board | undefined;
  // Progress and the result come over different channels, so progress can be late.
  let hasEnded = false;
  const page: Page = {
    sandbox: sandbox.run,
    askModel: model.ask,
    stopModel: model.stop,
    onStorageFault: reportStorageFault,
    onStart(plan) {
      if (hasEnded) return;
      board = new Board(plan);
      useRuns.setState({ shown: { id, board, progress: { ...NO_PROGRESS, total: plan.cells } } });
    },
    onCells(cells, progress) {
      if (!board || hasEnded) return;
      board.add(cells);
      useRuns.setState({ shown: { id, board, progress } });
    },
  };
  const approvedHosts = approvals.filter(isApproved).map(({ host }) => host);
  const job = { ...asked, options: { ...asked.options, approvedHosts } };
  const result = await ask((service) => service.evaluate(job, run, proxy(page))).finally(() => {
    hasEnded = true;
    sandbox.close();
  });
  show(id, result);
}

/** The run that is being prepared. The worker knows nothing of it yet, so it is stopped here. */
let starting: AbortController | undefined;

export async function start() {
  if (starting || useRuns.getState().activity === "running") return;
  const job = jobOf(currentSuite(), useKeys.getState());
  const run = newRun();
  starting = new AbortController();
  const { signal } = starting;
  await during("running", async () => {
    if (job.options.gateway?.key === "")
      throw new Error("Calls are set to go through the gateway. Connect to it first.");
    const { plan } = await check(job);
    if (signal.aborted) return;
    if (!plan) throw new Error("The suite cannot run until the problems listed under it are fixed.");
    if (plan.approvals.every(isApproved)) await evaluate(job, run, plan.approvals);
    else useRuns.setState({ pending: { job, run, approvals: plan.approvals } });
  });
  starting = undefined;
}

/** Runs the very job that was asked about, whatever has been edited since. */
export async function answerApproval(answer: "send" | "withhold" | "cancel") {
  const { pending } = useRuns.getState();
  useRuns.setState({ pending: undefined });
  if (!pending || answer === "cancel") return;
  if (answer === "send") for (const grant of pending.approvals.flatMap(grantsOf)) approved.add(grant);
  await during("running", () => evaluate(pending.job, pending.run, pending.approvals));
}

export function stop() {
  starting?.abort();
  ask((service) => service.stop());
}

export const loadRun = (id: string) => ask((service) => service.load(id));

export const openRun = (id: string) => during("loading", async () => show(id, await loadRun(id)));

export const importRun = (file: File) =>
  during("loading", async () => {
    const text = await file.text();
    const result = await ask((service) => service.readResult(text));
    const run = newRun();
    await archive.saveResult(run, result).catch(reportStorageFault);
    show(run.id, result);
  });

export const openLatest = () =>
  during("loading", async () => {
    useRuns.setState({ suiteId: openSuiteId(), shown: undefined });
    const [latest] = await readHistory();
    if (latest) show(latest.id, await loadRun(latest.id));
  });

export async function deleteRun(id: string) {
  await archive.deleteRun(id);
  await openLatest();
}

const endings = { cancelled: "stopped", capped: "stopped at the cap", unfinished: "unfinished" };

export const describeRun = ({ title, startedAt, status, passRate }: archive.RunEntry) =>
  `${status === "completed" ? percent(passRate) : endings[status]} · ${localTime(startedAt)} · ${title}`;

/** The latest run before this one that went to its end, of the same suite. */
export function baselineOf(id: string, history: archive.RunEntry[]): archive.RunEntry | undefined {
  const run = history.find((entry) => entry.id === id);
  if (!run) return undefined;
  const isSameSuite = ({ title, file = run.file }: archive.RunEntry) =>
    title === run.title && file === run.file;
  return history
    .filter((other) => other.status === "completed" && other.startedAt < run.startedAt && isSameSuite(other))
    .sort((a, b) => b.startedAt - a.startedAt)[0];
}

suites.useLibrary.subscribe((now, before) => {
  if (now.openId !== before.openId) openLatest();
});

/** The run on show may be one that another tab has just ended or deleted. */
async function followOtherTabs() {
  const { history: before } = useRuns.getState();
  const after = await readHistory();
  const { shown, activity } = useRuns.getState();
  if (activity !== "idle") return;
  if (!shown) return openLatest();
  const [was, is] = [before, after].map((history) => history.find(({ id }) => id === shown.id));
  if (was?.status !== is?.status) await (is ? openRun(is.id) : openLatest());
}

onWrittenElsewhere(archive.ENTRY, followOtherTabs);
