import { useQueries } from "@tanstack/react-query";
import type { BudgetReport } from "fairlead";
import { Plus, Wallet } from "lucide-react";
import { useState } from "react";
import { Button } from "../../ui/controls.tsx";
import { NONE, usd } from "../../ui/format.ts";
import { Empty } from "../../ui/states.tsx";
import { figure, Table } from "../../ui/Table.tsx";
import { useAddress } from "../address.ts";
import { replyTo, useAll } from "../admin.ts";
import { isLive } from "../keys/terms.ts";
import { Loaded } from "../Loaded.tsx";
import { BudgetDetails, sources } from "./BudgetDetails.tsx";
import { EditBudget } from "./EditBudget.tsx";
import { useBudgetTitle, useIssuedKeys } from "./names.ts";
import { pathOf, Usage } from "./status.tsx";
import { describeAlerts, describeCeiling } from "./terms.tsx";

/** The gateway's list leaves out the budgets that keys have to themselves. */
function useOwnBudgets(): BudgetReport[] {
  const keys = useIssuedKeys().data?.rows.filter((key) => key.ownBudget && isLive(key)) ?? [];
  const replies = useQueries({ queries: keys.map(({ id }) => replyTo<BudgetReport>(pathOf(id))) });
  return replies.flatMap(({ data }) => data ?? []);
}

function BudgetTable({ budgets, onOpen }: { budgets: BudgetReport[]; onOpen(name: string): void }) {
  const titleOf = useBudgetTitle();
  if (budgets.length === 0) {
    return (
      <Empty icon={Wallet} title="No budgets">
        <p>Add one to put a ceiling on spend, and then give it to a key.</p>
      </Empty>
    );
  }
  return (
    <Table
      label="Budgets"
      rows={budgets}
      opener={(budget) => () => onOpen(budget.name)}
      columns={[
        { title: "Budget", cell: ({ name }) => titleOf(name) },
        { title: "This period", cell: (budget) => <Usage budget={budget} /> },
        figure<BudgetReport>("Spent", ({ spentUsd }) => usd(spentUsd)),
        figure<BudgetReport>("Remaining", ({ remainingUsd }) => usd(remainingUsd)),
        figure<BudgetReport>("Ceiling", describeCeiling),
        { title: "Alerts at", cell: ({ alertAt }) => describeAlerts(alertAt) || NONE },
        { title: "Set in", cell: ({ source }) => sources[source] },
      ]}
    />
  );
}

export function Budgets() {
  const { filters, go } = useAddress();
  const named = useAll<BudgetReport>("/budgets");
  const own = useOwnBudgets();
  const [isAdding, setAdding] = useState(false);
  return (
    <>
      <div className="spread">
        <p className="muted">Open a budget to change it, or to see who spent it and its earlier periods.</p>
        <Button look="primary" icon={Plus} onPress={() => setAdding(true)}>
          Add a budget
        </Button>
      </div>
      <Loaded query={named}>
        {({ rows }) => <BudgetTable budgets={[...rows, ...own]} onOpen={(budget) => go({ budget })} />}
      </Loaded>
      {isAdding && <EditBudget onClose={() => setAdding(false)} />}
      {filters.budget && <BudgetDetails name={filters.budget} onClose={() => go({})} />}
    </>
  );
}
