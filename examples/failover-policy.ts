// Overrides what happens after a failure.
import { createEngine } from "fairlead";

const engine = await createEngine({
  policies: {
    failover: {
      settings: ({ agentId }) =>
        agentId === "batch" ? { failoverStrategy: "none", transientRetries: 0 } : {},
      decide: ({ attempt }) => (attempt === 1 ? "retry" : undefined),
      delayMs: () => 1,
      order: ({ candidates }) => candidates.map((_, index) => index).reverse(),
    },
  },
});

const request = { models: ["scripted/outage", "scripted/hang", "scripted/echo"], template: "Say hello." };
const { attempts } = await engine.run(request);
console.log(attempts.map(({ apiName }) => apiName).join(", ")); // outage, outage, echo
console.log((await engine.run({ ...request, agentId: "batch" })).error?.class); // unavailable
