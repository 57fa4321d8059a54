// Calls a model your own way. Failover, bounds, validation, cost and records apply as they do over HTTP.
import { createEngine } from "fairlead";

const engine = await createEngine({
  catalog: { vendors: { busy: { driver: "busy" }, local: { driver: "local" } } },
  drivers: {
    busy() {
      throw Object.assign(new Error("the queue is full"), { status: 503 });
    },
    async *local({ apiName, signal }) {
      for (const text of ["Hello from ", apiName]) {
        signal.throwIfAborted();
        yield { text };
      }
      yield { stopReason: "end_turn", usage: { inputTokens: 3, outputTokens: 4 }, costUsd: 0.001 };
    },
  },
});

const result = await engine.run({ models: ["busy/large", "local/small"], template: "Say hello." });
console.log(result.attempts[0]?.error?.class); // unavailable
console.log(result.text, result.totalCostUsd); // Hello from small 0.001
