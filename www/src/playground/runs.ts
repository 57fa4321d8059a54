import type { RunResult } from "fairlead";
import { create } from "zustand";
import { vendorOf } from "../connections/catalog.ts";
import { presentKeys, useKeys } from "../connections/keys.ts";
import { messageOf } from "../ui/format.ts";
import { currentDraft, type Lane, modelsOf, prompts } from "./draft.ts";
import { engineFor } from "./engine.ts";
import { read } from "./reading.ts";

export interface LaneRun {
  /** Tells whether the prompt or models have changed since. */
  request: string;
  text: string;
  reasoning: string;
  result?: RunResult;
  /** The engine could not start. */
  failure?: string;
}

/** By lane id. */
export const useRuns = create<Record<number, LaneRun | undefined>>(() => ({}));

export const isRunning = (run?: LaneRun) => run !== undefined && !run.result && !run.failure;

const stoppers = new Map<number, AbortController>();

export function requestOf(lane: Lane) {
  const { prompt, data } = read(currentDraft());
  return { prompt, data, models: modelsOf(lane) };
}

export async function runLane(lane: Lane) {
  stoppers.get(lane.id)?.abort();
  const stopper = new AbortController();
  stoppers.set(lane.id, stopper);
  const request = requestOf(lane);
  let run: LaneRun = { request: JSON.stringify(request), text: "", reasoning: "" };
  function show(changes: Partial<LaneRun>) {
    run = { ...run, ...changes };
    if (stoppers.get(lane.id) === stopper) useRuns.setState({ [lane.id]: run });
  }
  show({});
  try {
    const engine = await engineFor(currentDraft());
    const apiKeys = presentKeys(useKeys.getState());
    const stream = engine.stream({ ...request, apiKeys, restartable: true, signal: stopper.signal });
    for await (const event of stream) {
      if (event.type === "text") show({ text: run.text + event.text });
      if (event.type === "reasoning") show({ reasoning: run.reasoning + event.text });
      if (event.type === "restart") show({ text: "", reasoning: "" });
    }
    show({ result: await stream.result });
  } catch (error) {
    show({ failure: messageOf(error) });
  }
}

export function runAll() {
  const draft = currentDraft();
  if (read(draft).faults.size > 0) return;
  for (const lane of draft.lanes) if (modelsOf(lane).length > 0) runLane(lane);
}

export function stopAll() {
  for (const stopper of stoppers.values()) stopper.abort();
}

export function forget({ id }: Lane) {
  stoppers.get(id)?.abort();
  stoppers.delete(id);
  useRuns.setState({ [id]: undefined });
}

export const isScripted = (model: string) => vendorOf(model) === "scripted";

/** Only what calls nobody and costs nothing runs unasked. A project's catalog could send it elsewhere. */
function runIfFree() {
  const { lanes, project, settings } = currentDraft();
  if (lanes.flatMap(modelsOf).every(isScripted) && !project.prompts && !settings) runAll();
}

runIfFree();
prompts.useLibrary.subscribe((now, before) => {
  if (now.openId === before.openId) return;
  stopAll();
  stoppers.clear();
  useRuns.setState({}, true);
  runIfFree();
});
