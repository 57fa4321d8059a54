// Starting, showing and keeping runs. They go on while another view is open.

import { proxy } from "comlink";
import type { Approval, EvalProgress, EvalResult } from "fairlead/eval";
import { create } from "zustand";
import { useKeys } from "../connections/keys.ts";
import { usePlaces } from "../connections/places.ts";
import { reportStorageFault } from "../storage.ts";
import { messageOf, percent, time } from "../ui/format.ts";
import * as archive from "./archive.ts";
import { Board } from "./board.ts";
import type { Job, Page } from "./engine.worker.ts";
import { createSandbox } from "./sandbox.ts";
import { ask, jobOf } from "./service.ts";
import { useWorkspace } from "./workspace.ts";

export interface Shown {
  id: string;
  board: Board;
  progress: EvalProgress;
  /** Absent while it runs. */
  result?: EvalResult;
}

interface Runs {
  history: archive.RunEntry[];
  activity: "idle" | "loading" | "running";
  shown?: Shown;
  failure?: string;
  /** The run that waits to be told whether keys may go to these hosts. */
  pending?: { job: Job; approvals: Approval[] };
}

export const useRuns = create<Runs>(() => ({ history: [], activity: "loading" }));

const NO_PROGRESS = { done: 0, passed: 0, failed: 0, errors: 0, skipped: 0, costUsd: 0, elapsedMs: 0 };

/** Lasts as long as the keys do. A yes covers one host and one key, so another key is asked about afresh. */
const approved = new Set<string>();
const grantsOf = ({ host, secrets }: Approval) => ["", ...secrets].map((secret) => `${host} ${secret}`);
const isApproved = (approval: Approval) => grantsOf(approval).every((grant) => approved.has(grant));

const savedRuns = async () => (await archive.listRuns().catch(reportStorageFault)) ?? [];

async function during(activity: Runs["activity"], work: () => Promise<unknown>) {
  useRuns.setState({ activity, failure: undefined });
  const failure = await work().then(() => undefined, messageOf);
  useRuns.setState({ activity: "idle", failure, history: await savedRuns() });
}

function show(id: string, result: EvalResult) {
  useRuns.setState({
    shown: { id, result, progress: result.totals, board: new Board(result, result.cells) },
  });
}

async function keep(id: string, result: EvalResult) {
  await archive.saveResult(id, result).catch(reportStorageFault);
  show(id, result);
}

async function evaluate({ engine, options }: Job, approvals: Approval[]) {
  const id = archive.newRunId();
  const sandbox = createSandbox();
  let board: Board | undefined;
  let batches = 0;
  // Progress and the result come over different channels, so progress can be late.
  let hasEnded = false;
  const page: Page = {
    sandbox: sandbox.run,
    onStart(plan) {
      if (hasEnded) return;
      board = new Board(plan);
      useRuns.setState({ shown: { id, board, progress: { ...NO_PROGRESS, total: plan.cells } } });
      archive.saveStart(id, plan).catch(reportStorageFault);
    },
    onCells(cells, progress) {
      if (!board || hasEnded) return;
      board.add(cells);
      useRuns.setState({ shown: { id, board, progress } });
      archive.saveCells(id, batches++, cells).catch(reportStorageFault);
    },
  };
  const approvedHosts = approvals.filter(isApproved).map(({ host }) => host);
  const job = { engine, options: { ...options, approvedHosts } };
  const result = await ask((service) => service.evaluate(job, proxy(page))).finally(() => {
    hasEnded = true;
    sandbox.close();
  });
  await keep(id, result);
}

export async function start() {
  if (useRuns.getState().activity !== "idle") return;
  await during("running", async () => {
    const job = jobOf(useWorkspace.getState(), usePlaces.getState(), useKeys.getState());
    if (job.options.gateway?.key === "")
      throw new Error("Calls are set to go through the gateway. Connect to it first.");
    const { plan } = await ask((service) => service.check(job));
    if (!plan) throw new Error("The suite cannot run until the problems listed under it are fixed.");
    if (plan.approvals.every(isApproved)) await evaluate(job, plan.approvals);
    else useRuns.setState({ pending: { job, approvals: plan.approvals } });
  });
}

/** Runs the very job that was asked about, whatever has been edited since. */
export async function answerApproval(answer: "send" | "withhold" | "cancel") {
  const { pending } = useRuns.getState();
  useRuns.setState({ pending: undefined });
  if (!pending || answer === "cancel") return;
  if (answer === "send") for (const grant of pending.approvals.flatMap(grantsOf)) approved.add(grant);
  await during("running", () => evaluate(pending.job, pending.approvals));
}

export const stop = () => ask((service) => service.stop());

export const loadRun = (id: string) => ask((service) => service.load(id));

export const openRun = (id: string) => during("loading", async () => show(id, await loadRun(id)));

export const importRun = (file: File) =>
  during("loading", async () => {
    const text = await file.text();
    await keep(archive.newRunId(), await ask((service) => service.readResult(text)));
  });

export const openLatest = () =>
  during("loading", async () => {
    const [latest] = await savedRuns();
    if (latest) show(latest.id, await loadRun(latest.id));
    else useRuns.setState({ shown: undefined });
  });

export async function deleteRun(id: string) {
  await archive.deleteRun(id);
  await openLatest();
}

export const describeRun = ({ title, startedAt, passRate }: archive.RunEntry) =>
  `${title} · ${time(startedAt)} · ${passRate === null ? "unfinished" : percent(passRate)}`;
