// A budget's terms in a form, for a named budget and for a key's own.

import type { BudgetReport, BudgetSpec } from "fairlead";
import { Checkbox, Field, Select } from "../../ui/controls.tsx";
import { binder } from "../../ui/Form.tsx";
import { numberOf, textOfNumber, usd } from "../../ui/format.ts";

type Period = BudgetReport["period"];

export interface TypedBudget {
  ceilingUsd: string;
  period: Period;
  alertAt: string;
  agentTokens: string;
  strict: boolean;
}

const periods = [
  ["month", "A month"],
  ["day", "A day"],
  ["total", "All time"],
] as const;

const spans = { total: "in all", day: "a day", month: "a month" };

export const describeCeiling = ({ ceilingUsd, period }: BudgetSpec | BudgetReport) =>
  `${usd(ceilingUsd)} ${spans[period ?? "total"]}`;

/** In floating point, 0.07 × 100 is 7.000000000000001. */
const tidy = (number: number) => Number(number.toPrecision(12));

export const describeAlerts = (shares: number[]) => shares.map((share) => `${tidy(share * 100)}%`).join(", ");

function readAlerts(text: string): number[] {
  return (text.match(/[^\s,;%]+/g) ?? []).map((typed) => {
    const percentage = Number(typed);
    // The catalog writes 80% as 0.8, which would be taken here for 0.8%.
    const isClear = percentage >= 1 || text.includes("%");
    if (percentage > 0 && percentage <= 100 && isClear) return tidy(percentage / 100);
    throw new Error(
      `“Alert at” takes percentages up to 100, such as 80%, 100%. It cannot take \`${typed}\`.`,
    );
  });
}

export const typedBudget = (budget?: BudgetSpec | BudgetReport | null): TypedBudget => ({
  ceilingUsd: textOfNumber(budget?.ceilingUsd),
  period: budget ? (budget.period ?? "total") : "month",
  alertAt: describeAlerts(budget?.alertAt ?? []),
  agentTokens: textOfNumber(budget?.agentTokens),
  strict: budget?.strict ?? false,
});

export const readBudget = (typed: TypedBudget): BudgetSpec => ({
  ceilingUsd: Number(typed.ceilingUsd),
  period: typed.period,
  alertAt: readAlerts(typed.alertAt),
  agentTokens: numberOf(typed.agentTokens),
  strict: typed.strict,
});

export function BudgetFields({
  typed,
  onChange,
}: {
  typed: TypedBudget;
  onChange(typed: TypedBudget): void;
}) {
  const bound = binder(typed, onChange);
  return (
    <>
      <div className="field-grid">
        <Field label="Ceiling, in USD" type="number" min={0} step="any" required {...bound("ceilingUsd")} />
        <Select label="Period" options={periods} {...bound("period")} />
        <Field label="Alert at" placeholder="Never, or: 80%, 100%" {...bound("alertAt")} />
        <Field
          label="Tokens for each client"
          type="number"
          min={1}
          placeholder="No limit"
          {...bound("agentTokens")}
        />
      </div>
      {typed.alertAt && (
        <small>
          Alerts go to the webhook that the catalog names in <code>gateway.alertWebhookEnv</code>.
        </small>
      )}
      <Checkbox label="Strict: reserve the most that each call can cost" {...bound("strict")} />
    </>
  );
}
