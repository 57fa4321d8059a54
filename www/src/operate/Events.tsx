// The audit log, whole and narrowed to refusals.

import type { AuditEvent } from "fairlead";
import { useState } from "react";
import { count, duration, time, usd, words } from "../ui/format.ts";
import { Facts, Section } from "../ui/layout.tsx";
import { tokensOf } from "../ui/run.tsx";
import { Badge } from "../ui/states.tsx";
import { type Column, figure, Table } from "../ui/Table.tsx";
import { type Query, useList } from "./admin.ts";
import { days, Filters } from "./Filters.tsx";
import { Paged } from "./Loaded.tsx";
import { RunDetails } from "./RunDetails.tsx";

const tones = {
  "model.attempt": "neutral",
  "model.refusal": "warn",
  "model.error": "bad",
  "budget.denied": "bad",
} as const;

const common = { client: ["Client"], model: ["Model"], ...days } satisfies Record<string, [string]>;

function EventTable({ events, columns }: { events: AuditEvent[]; columns: Column<AuditEvent>[] }) {
  const [opened, setOpened] = useState<string>();
  return (
    <>
      <Table
        label="Events"
        rows={events}
        onOpen={({ runId }) => setOpened(runId)}
        columns={[
          { title: "Time", cell: (event) => time(event.time) },
          { title: "Client", cell: (event) => event.agentId },
          { title: "Model", cell: (event) => <code>{event.model}</code> },
          ...columns,
          figure<AuditEvent>("Cost", (event) => usd(event.costUsd)),
        ]}
      />
      {opened && <RunDetails id={opened} onClose={() => setOpened(undefined)} />}
    </>
  );
}

export function Audit() {
  const [query, setQuery] = useState<Query>({});
  const list = useList<AuditEvent>("/audit", query);
  const columns: Column<AuditEvent>[] = [
    { title: "Event", cell: ({ type }) => <Badge tone={tones[type]}>{type}</Badge> },
    {
      title: "Detail",
      cell: (event) => words(event.error?.class ?? event.category ?? event.stopReason ?? ""),
    },
    figure("Tokens", (event) => tokensOf(event.usage)),
    figure("Duration", (event) => duration(event.durationMs)),
  ];
  return (
    <>
      <Filters fields={{ type: ["Event", Object.keys(tones)], ...common }} onChange={setQuery} />
      <Paged list={list} none={["No events", "Each call to a model, and each denied budget, leaves one."]}>
        {(events) => <EventTable events={events} columns={columns} />}
      </Paged>
    </>
  );
}

const categoryOf = (event: AuditEvent) => event.category ?? "unspecified";

function countsByCategory(events: AuditEvent[]) {
  const groups = [...Map.groupBy(events, categoryOf)].sort(([, a], [, b]) => b.length - a.length);
  return Object.fromEntries(groups.map(([category, { length }]) => [category, count(length)]));
}

export function Refusals() {
  const [query, setQuery] = useState<Query>({});
  const list = useList<AuditEvent>("/audit", { ...query, type: "model.refusal" });
  const columns: Column<AuditEvent>[] = [
    { title: "Category", cell: (event) => <Badge tone="warn">{categoryOf(event)}</Badge> },
    { title: "Asked as", cell: (event) => (event.isFallback ? "fallback" : "primary") },
    { title: "Explanation", cell: (event) => <span className="prose">{event.explanation}</span> },
  ];
  return (
    <>
      <Filters fields={{ category: ["Category"], ...common }} onChange={setQuery} />
      <Paged list={list} none={["No refusals", "When a model declines a request, it is listed here."]}>
        {(events) => (
          <>
            <Section
              title={list.hasNextPage ? `By category, of the latest ${count(events.length)}` : "By category"}
            >
              <div className="card totals">
                <Facts large facts={countsByCategory(events)} />
              </div>
            </Section>
            <EventTable events={events} columns={columns} />
          </>
        )}
      </Paged>
    </>
  );
}
