// Keeps a budget in a store of your own, so that processes share it. In a database, each method is one
// transaction, and a hold that is not renewed for five minutes is charged in full.
import { createEngine, type Ledger } from "fairlead";

const holds = new Map<string, number>();
const charges = new Map<string, number>();
const sum = (amounts: Map<string, number>) => [...amounts.values()].reduce((total, usd) => total + usd, 0);

const ledger: Ledger = {
  reserve({ id, amountUsd, ceilingUsd }) {
    const left = ceilingUsd - sum(charges);
    if (amountUsd > left) return { granted: false, reason: "it is spent" };
    // The call then waits a few seconds for the others to end.
    if (amountUsd > left - sum(holds)) return { granted: false, busy: true, reason: "it is all reserved" };
    holds.set(id, amountUsd);
    return { granted: true };
  },
  renew() {},
  settle({ id }, { amountUsd }) {
    holds.delete(id);
    charges.set(id, amountUsd);
  },
  status(budget) {
    const [spentUsd, reservedUsd] = [sum(charges), sum(holds)];
    const remainingUsd = Math.max(0, budget.ceilingUsd - spentUsd - reservedUsd);
    return {
      ...budget,
      spentUsd,
      reservedUsd,
      remainingUsd,
      estimatedUsd: 0,
      resetsAt: null,
      byModel: {},
      byAgent: {},
    };
  },
  reset: () => charges.clear(),
};

const engine = await createEngine({
  ledger,
  catalog: {
    vendors: { fake: { script: { writer: [{ text: "Done.", outputTokens: 400 }] } } },
    models: { writer: { vendor: "fake", price: { input: 0, output: 10 } } },
    budgets: { team: { ceilingUsd: 0.005 } },
  },
});

const request = { model: "writer", template: "Write.", maxTokens: 400, budget: "team" };
console.log((await engine.run(request)).status); // completed
console.log((await engine.run(request)).error?.class); // budget_exceeded
console.log((await engine.budget("team")).remainingUsd); // 0.001
await engine.resetBudget("team");
console.log((await engine.run(request)).status); // completed
