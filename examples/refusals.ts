// A refusal chain, seen by the audit log, telemetry and the counters.
import { createEngine } from "fairlead";

const audited: string[] = [];
const signals: string[] = [];
const engine = await createEngine({
  audit: async ({ type }) => audited.push(type),
  telemetry: ({ type }) => signals.push(type),
});

const result = await engine.run({
  model: "scripted/refusal",
  refusalFallbacks: ["scripted/echo"],
  template: "Say hello.",
});
await engine.flush();

console.log(result.servedModel, result.servedByFallback); // scripted/echo true
console.log(audited.join(", ")); // model.refusal, model.attempt
console.log(signals.join(", ")); // model.refusal, model.fallback_served
console.log(engine.counters().byCategory); // { general_harms: 1 }
engine.resetCounters();
console.log(engine.counters().refusals); // 0
