import type { BudgetReport, PeriodSpend } from "fairlead";
import { useState } from "react";
import { navigate } from "../../shell/route.ts";
import { Confirm } from "../../ui/Confirm.tsx";
import { Button, Segments } from "../../ui/controls.tsx";
import { count, usd, utcDate, utcTime } from "../../ui/format.ts";
import { Facts, Section } from "../../ui/layout.tsx";
import { Modal } from "../../ui/Modal.tsx";
import { Notice } from "../../ui/states.tsx";
import { figure, Table } from "../../ui/Table.tsx";
import { amend, useList, useReply } from "../admin.ts";
import { EditKey } from "../keys/EditKey.tsx";
import { Loaded, Paged, StaleNotice } from "../Loaded.tsx";
import { EditBudget } from "./EditBudget.tsx";
import { useBudgetTitle, useIssuedKeys } from "./names.ts";
import { pathOf, Usage, useLastDenial } from "./status.tsx";
import { describeAlerts, describeCeiling } from "./terms.tsx";

export const sources = { catalog: "the catalog", admin: "Operate or the API", key: "its key" };

const units = [
  ["month", "Months"],
  ["day", "Days"],
] as const;

function Shares({ title, shares }: { title: string; shares: BudgetReport["byModel"] }) {
  const rows = Object.entries(shares).map(([name, share]) => ({ name, ...share }));
  if (rows.length === 0) return null;
  return (
    <Table
      label={`Spend by ${title.toLowerCase()}`}
      rows={rows.sort((a, b) => b.spentUsd - a.spentUsd)}
      columns={[
        { title, cell: ({ name }) => <code>{name}</code> },
        figure<(typeof rows)[number]>("Tokens", ({ tokens }) => count(tokens)),
        figure<(typeof rows)[number]>("Spent", ({ spentUsd }) => usd(spentUsd)),
      ]}
    />
  );
}

function Breakdown({ title, spend }: { title: string; spend: BudgetReport | PeriodSpend }) {
  if (Object.keys(spend.byModel).length === 0) return null;
  return (
    <Section title={title}>
      <Shares title="Model" shares={spend.byModel} />
      <Shares title="Client" shares={spend.byAgent} />
    </Section>
  );
}

function Periods({ budget }: { budget: BudgetReport }) {
  const [by, setBy] = useState<"day" | "month">(budget.period === "day" ? "day" : "month");
  const [openPeriod, setOpenPeriod] = useState<string>();
  const list = useList<PeriodSpend>(`${pathOf(budget.name)}/periods`, { by });
  const opened = list.data?.rows.find(({ period }) => period === openPeriod);
  return (
    <>
      <Section title="Over time" aside={<Segments label="By" value={by} options={units} onChange={setBy} />}>
        <Paged list={list} none={["Nothing spent yet", "Each day or month with any spend is listed here."]}>
          {(rows) => (
            <Table
              label="Periods"
              rows={rows}
              opener={(row) => () => setOpenPeriod(row.period)}
              columns={[
                { title: "Period (UTC)", cell: ({ period }) => period },
                figure<PeriodSpend>("Tokens", ({ tokens }) => count(tokens)),
                figure<PeriodSpend>("Spent", ({ spentUsd }) => usd(spentUsd)),
              ]}
            />
          )}
        </Paged>
      </Section>
      <Breakdown title={`Spent in ${opened?.period ?? "this period"}`} spend={opened ?? budget} />
    </>
  );
}

function Actions({ budget, onDeleted }: { budget: BudgetReport; onDeleted(): void }) {
  const { name, source, spentUsd } = budget;
  const title = useBudgetTitle()(name);
  const owner = useIssuedKeys().data?.rows.find(({ id }) => id === name);
  const [action, setAction] = useState<"edit" | "reset" | "delete">();
  const close = () => setAction(undefined);
  return (
    <div className="row wrapping">
      {source !== "catalog" && <Button onPress={() => setAction("edit")}>Edit</Button>}
      <Button onPress={() => setAction("reset")}>Reset</Button>
      {source === "admin" && <Button onPress={() => setAction("delete")}>Delete</Button>}
      <Button onPress={() => navigate("operate/runs", owner ? { client: owner.name } : { budget: name })}>
        Show runs
      </Button>
      {source === "catalog" && <small>To change it, edit the catalog.</small>}
      {action === "edit" && source === "admin" && <EditBudget budget={budget} onClose={close} />}
      {action === "edit" && owner && <EditKey issued={owner} onClose={close} />}
      {action === "reset" && (
        <Confirm
          title={`Reset ${title}?`}
          action="Reset"
          onConfirm={() => amend("POST", `${pathOf(name)}/reset`)}
          onClose={close}
        >
          The {usd(spentUsd)} spent in this period is forgotten, and the whole ceiling can be spent again.
        </Confirm>
      )}
      {action === "delete" && (
        <Confirm
          title={`Delete ${title}?`}
          action="Delete"
          onConfirm={() => amend("DELETE", pathOf(name)).then(onDeleted)}
          onClose={close}
        >
          No key can be given it any more. What it has spent stays under its name, and counts again if a
          budget of that name is added.
        </Confirm>
      )}
    </div>
  );
}

function Details({ budget, onDeleted }: { budget: BudgetReport; onDeleted(): void }) {
  const denial = useLastDenial(budget);
  const figures = {
    Spent: usd(budget.spentUsd),
    Remaining: usd(budget.remainingUsd),
    Reserved: usd(budget.reservedUsd),
    "Of that spent, estimated": budget.estimatedUsd > 0 ? usd(budget.estimatedUsd) : null,
  };
  const terms = {
    Ceiling: `${describeCeiling(budget)}${budget.strict ? ", strict" : ""}`,
    "Starts afresh (UTC)": budget.resetsAt && utcDate(budget.resetsAt),
    "Alerts at": describeAlerts(budget.alertAt) || null,
    "Tokens for each client": budget.agentTokens && count(budget.agentTokens),
  };
  return (
    <>
      <Usage budget={budget} />
      {denial && (
        <Notice tone="warn">{`It last refused a call at ${utcTime(denial.time)}: ${denial.error?.message}`}</Notice>
      )}
      <Facts large facts={figures} />
      <Facts facts={terms} />
      <Actions budget={budget} onDeleted={onDeleted} />
      <Periods budget={budget} />
    </>
  );
}

export function BudgetDetails({ name, onClose }: { name: string; onClose(): void }) {
  const reply = useReply<BudgetReport>(pathOf(name));
  return (
    <Modal shape="drawer" title={useBudgetTitle()(name)} onClose={onClose}>
      <StaleNotice />
      <Loaded query={reply}>{(budget) => <Details budget={budget} onDeleted={onClose} />}</Loaded>
    </Modal>
  );
}
