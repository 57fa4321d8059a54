import type { BudgetReport } from "fairlead";
import { useState } from "react";
import { Button, Field } from "../../ui/controls.tsx";
import { Form } from "../../ui/Form.tsx";
import { Modal } from "../../ui/Modal.tsx";
import { amend, readAll } from "../admin.ts";
import { pathOf } from "./status.tsx";
import { BudgetFields, readBudget, typedBudget } from "./terms.tsx";

/** The gateway would replace the budget that has this name. */
async function checkIsFree(name: string) {
  const { rows } = await readAll<BudgetReport>("/budgets");
  if (rows.some((budget) => budget.name === name)) throw new Error(`There is already a budget \`${name}\`.`);
}

/** Without a `budget`, it makes a new one. */
export function EditBudget({ budget, onClose }: { budget?: BudgetReport; onClose(): void }) {
  const [typedName, setName] = useState("");
  const [typed, setTyped] = useState(() => typedBudget(budget));
  async function save() {
    const name = budget?.name ?? typedName.trim();
    const terms = readBudget(typed);
    if (!budget) await checkIsFree(name);
    await amend("PUT", pathOf(name), terms);
    onClose();
  }
  return (
    <Modal shape="small" title={budget ? `Edit ${budget.name}` : "Add a budget"} onClose={onClose}>
      <Form className="stack" onSubmit={save}>
        {!budget && (
          <Field
            label="Name"
            required
            autoFocus
            pattern=".*[^\s.].*"
            title="More than spaces and dots"
            value={typedName}
            onChange={setName}
          />
        )}
        <BudgetFields typed={typed} onChange={setTyped} />
        <div className="row end">
          <Button look="primary" type="submit">
            Save
          </Button>
        </div>
      </Form>
    </Modal>
  );
}
