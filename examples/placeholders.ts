// Gives every template a variable of your own.
import { createEngine } from "fairlead";

const engine = await createEngine({
  placeholders: async ({ agentId }) => ({ _PLAN: agentId === "acme" ? "enterprise" : "free" }),
});

const { text } = await engine.render({
  model: "scripted/echo",
  template: "The customer is on the {{ _PLAN }} plan.",
  agentId: "acme",
});
console.log(text); // The customer is on the enterprise plan.
