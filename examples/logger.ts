// Sends the engine's log to your own, and follows a run as it goes.
import { createEngine, type LogEntry } from "fairlead";

const log: LogEntry[] = [];
const engine = await createEngine({ logger: (entry) => log.push(entry) });

let createdId: string | undefined;
const called: unknown[] = [];
const result = await engine.run({
  models: ["scripted/outage", "scripted/echo"],
  template: "Say hello.",
  onRunCreated({ runId }) {
    createdId = runId;
  },
  onProgress: ({ step, model }) => step === "calling" && called.push(model),
});

console.log(createdId === result.id); // true
console.log(called.join(", ")); // scripted/outage, scripted/echo
console.log(log[0]?.severity, log[0]?.runId === result.id); // warning true
