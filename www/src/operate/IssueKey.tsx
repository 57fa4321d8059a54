import type { BudgetStatus, NewKey } from "fairlead";
import { useState } from "react";
import { create } from "zustand";
import { Button, CopyButton, Field, onFirstClick, Select } from "../ui/controls.tsx";
import { Form } from "../ui/Form.tsx";
import { numberOf } from "../ui/format.ts";
import { Verbatim } from "../ui/layout.tsx";
import { Modal } from "../ui/Modal.tsx";
import { amend, useList } from "./admin.ts";

const efforts = ["low", "medium", "high", "xhigh"];

const orNone = (names: string[]) => ["", ...names].map((name) => [name, name || "None"] as const);

/** Kept outside the dialog that asked for it, so that nothing but Done can take the secret away. */
const useIssued = create<{ issued?: NewKey }>(() => ({}));

export function IssuedSecret() {
  const { issued } = useIssued();
  const dismiss = () => useIssued.setState({ issued: undefined });
  if (!issued) return null;
  const footer = (
    <>
      <Button onClick={onFirstClick(dismiss)}>Done</Button>
      <CopyButton text={issued.key} />
    </>
  );
  return (
    <Modal shape="alert" isPinned title={`The key for ${issued.name}`} footer={footer} onClose={dismiss}>
      <p>Copy it now. The gateway keeps only its hash, so it cannot be shown again.</p>
      <Verbatim>{issued.key}</Verbatim>
    </Modal>
  );
}

export function IssueKey({ onClose }: { onClose(): void }) {
  const budgets = useList<BudgetStatus>("/budgets").data?.rows.map(({ name }) => name) ?? [];
  const [form, setForm] = useState({ name: "", budget: "", routes: "", effort: "", rate: "", expiry: "" });
  const bound = (field: keyof typeof form) => ({
    value: form[field],
    onChange: (value: string) => setForm({ ...form, [field]: value }),
  });
  async function issue() {
    const routes = form.routes.split(/[\s,]+/).filter(Boolean);
    const request = {
      name: form.name.trim(),
      budget: form.budget || undefined,
      routes: routes.length > 0 ? routes : undefined,
      effortCeiling: form.effort || undefined,
      requestsPerMinute: numberOf(form.rate),
      expiresAt: form.expiry || undefined,
    };
    useIssued.setState({ issued: await amend<NewKey>("POST", "/keys", request) });
    onClose();
  }
  return (
    <Modal shape="small" title="Issue a key" onClose={onClose}>
      <Form className="stack" onSubmit={issue}>
        <div className="field-grid">
          <Field label="Client name" required autoFocus {...bound("name")} />
          <Select label="Budget" options={orNone(budgets)} {...bound("budget")} />
          <Field label="Allowed routes" placeholder="All, or: chat, triage" {...bound("routes")} />
          <Select label="Effort ceiling" options={orNone(efforts)} {...bound("effort")} />
          <Field label="Requests a minute" type="number" min={1} placeholder="No limit" {...bound("rate")} />
          <Field label="Expires (00:00 UTC)" type="date" {...bound("expiry")} />
        </div>
        <div className="row end">
          <Button look="primary" type="submit">
            Issue
          </Button>
        </div>
      </Form>
    </Modal>
  );
}
