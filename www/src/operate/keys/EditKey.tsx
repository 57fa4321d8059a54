import type { IssuedKey, NewKey } from "fairlead";
import { useState } from "react";
import { Button, Checkbox, Field, Select } from "../../ui/controls.tsx";
import { binder, Form } from "../../ui/Form.tsx";
import { Modal } from "../../ui/Modal.tsx";
import { amend } from "../admin.ts";
import { useBudgetNames } from "../budgets/names.ts";
import { BudgetFields } from "../budgets/terms.tsx";
import { anyOf } from "../Filters.tsx";
import { showSecret } from "./IssuedSecret.tsx";
import { changedTerms, typedKey } from "./terms.ts";

const efforts = anyOf(["none", "minimal", "low", "medium", "high", "xhigh", "max"]);
const limit = { type: "number", min: 1, placeholder: "No limit" };

/** Without `issued`, it issues a new key. */
export function EditKey({ issued, onClose }: { issued?: IssuedKey; onClose(): void }) {
  const [initial] = useState(() => typedKey(issued));
  const [typed, setTyped] = useState(initial);
  const bound = binder(typed, setTyped);
  // The key's budget is a choice even if it no longer exists, so that the menu shows what is stored.
  const budgets = [...new Set(["", ...useBudgetNames(), initial.budget])];
  async function save() {
    const terms = changedTerms(initial, typed);
    if (!issued) showSecret(await amend<NewKey>("POST", "/keys", { name: typed.name, ...terms }));
    else if (Object.keys(terms).length > 0) await amend("PATCH", `/keys/${issued.id}`, terms);
    onClose();
  }
  return (
    <Modal shape="small" title={issued ? `Edit the key of ${issued.name}` : "Issue a key"} onClose={onClose}>
      <Form className="stack" onSubmit={save}>
        <div className="field-grid">
          <Field label="Client name" required autoFocus {...bound("name")} />
          <Select
            label="Budget"
            options={budgets.map((name) => [name, name || "None"])}
            {...bound("budget")}
          />
          <Field label="Allowed routes" placeholder="All, or: chat, triage" {...bound("routes")} />
          <Select label="Effort ceiling" options={efforts} {...bound("effortCeiling")} />
          <Field label="Requests a minute" {...limit} {...bound("requestsPerMinute")} />
          <Field label="Tokens a minute" {...limit} {...bound("tokensPerMinute")} />
          <Field label="Requests at once" {...limit} {...bound("maxConcurrent")} />
          <Field label="Expires (00:00 UTC)" type="date" {...bound("expiresAt")} />
        </div>
        <Checkbox label="It has a budget of its own" {...bound("hasOwnBudget")} />
        {typed.hasOwnBudget && (
          <BudgetFields typed={typed.ownBudget} onChange={bound("ownBudget").onChange} />
        )}
        {typed.hasOwnBudget && typed.budget && (
          <small>Both budgets are charged, and either can refuse.</small>
        )}
        <div className="row end">
          <Button look="primary" type="submit">
            {issued ? "Save" : "Issue"}
          </Button>
        </div>
      </Form>
    </Modal>
  );
}
