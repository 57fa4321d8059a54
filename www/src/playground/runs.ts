import { createEngine, type RunResult } from "fairlead";
import { create } from "zustand";
import { wholeCatalog } from "../connections/catalog.ts";
import { presentKeys, useKeys } from "../connections/keys.ts";
import { usePlaces } from "../connections/places.ts";
import { messageOf } from "../ui/format.ts";
import { type Lane, modelsOf, read, useDraft } from "./draft.ts";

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
  const { prompt, data } = read(useDraft.getState());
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
    // A new engine has no open circuits, so every run tries the models that it names.
    const engine = await createEngine({ catalog: wholeCatalog(usePlaces.getState()), logger() {} });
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
  const draft = useDraft.getState();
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
