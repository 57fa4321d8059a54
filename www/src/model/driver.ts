import type { Driver, DriverCall, DriverEvent } from "fairlead";
import { onDemand } from "../ui/on-demand.ts";

const loadRuntime = onDemand(() => import("./runtime.ts"));

/** Calls a stored model. The runtime, which is large, loads with the first call. */
export async function* askStoredModel(call: Parameters<Driver>[0]): AsyncGenerator<DriverEvent> {
  const { answer } = await loadRuntime();
  yield* answer(call);
}

/** For an engine in a worker, where neither a stream nor a signal can be sent. */
export function relayedDriver() {
  const stoppers = new Map<string, AbortController>();
  async function ask(call: DriverCall): Promise<DriverEvent> {
    const stopper = new AbortController();
    stoppers.set(call.runId, stopper);
    let whole: DriverEvent = {};
    try {
      for await (const { text = "", ...event } of askStoredModel({ ...call, signal: stopper.signal })) {
        whole = { ...event, text: (whole.text ?? "") + text };
      }
      return whole;
    } finally {
      stoppers.delete(call.runId);
    }
  }
  return { ask, stop: (runId: string) => stoppers.get(runId)?.abort() };
}
