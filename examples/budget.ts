// A budget in the engine's own ledger. Of twenty calls at once, only those that it covers are made.
import { createEngine } from "fairlead";

const engine = await createEngine({
  catalog: {
    vendors: { fake: { script: { writer: [{ text: "Done.", outputTokens: 400 }] } } },
    models: { writer: { vendor: "fake", price: { input: 0, output: 10 } } },
    budgets: { team: { ceilingUsd: 0.01, period: "month" } },
  },
});

const request = { model: "writer", template: "Write.", maxTokens: 400, budget: "team" };
const results = await Promise.all(Array.from({ length: 20 }, () => engine.run(request)));
await engine.flush();

console.log(results.filter(({ success }) => success).length); // 2
console.log((await engine.budget("team")).spentUsd); // 0.008
