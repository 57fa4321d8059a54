// The audit log, whole and narrowed to refusals.

import type { AdminEvent, AuditEvent } from "fairlead";
import { count, duration, usd, utcTime, words } from "../ui/format.ts";
import { Facts, Section } from "../ui/layout.tsx";
import { tokensOf } from "../ui/run.tsx";
import { Badge, type Tone } from "../ui/states.tsx";
import { type Column, figure, Table } from "../ui/Table.tsx";
import { only, useAddress } from "./address.ts";
import { useList, useNames } from "./admin.ts";
import { anyOf, days, type FilterFields, Filters } from "./Filters.tsx";
import { Paged } from "./Loaded.tsx";

type Event = AuditEvent | AdminEvent;

const tones: Record<Event["type"], Tone> = {
  "model.attempt": "neutral",
  "model.refusal": "warn",
  "model.error": "bad",
  "budget.denied": "bad",
  "budget.created": "accent",
  "budget.changed": "accent",
  "budget.reset": "accent",
  "budget.deleted": "accent",
  "key.issued": "accent",
  "key.changed": "accent",
  "key.revoked": "accent",
};

const isOfCall = (event: Event): event is AuditEvent => "runId" in event;

/** A cell that an administrator's own action leaves empty. */
const ofCall =
  (cell: Column<AuditEvent>["cell"]): Column<Event>["cell"] =>
  (event) =>
    isOfCall(event) ? cell(event) : null;

function useCommonFilters(): FilterFields {
  const names = useNames();
  return {
    client: { label: "Client", suggestions: names?.clients },
    model: { label: "Model", suggestions: names?.models },
    ...days,
  };
}

function EventTable({ events, columns }: { events: Event[]; columns: Column<Event>[] }) {
  const { openRun } = useAddress();
  return (
    <Table
      label="Events"
      rows={events}
      opener={(event) => (isOfCall(event) ? () => openRun(event.runId) : undefined)}
      columns={[
        { title: "Time", cell: (event) => utcTime(event.time) },
        { title: "Client", cell: (event) => event.agentId },
        { title: "Model", cell: ofCall((event) => <code>{event.model}</code>) },
        ...columns,
        figure(
          "Cost",
          ofCall((event) => usd(event.costUsd)),
        ),
      ]}
    />
  );
}

function detailOf(event: Event): string {
  if (!isOfCall(event)) return event.detail;
  return event.error?.budget ?? words(event.error?.class ?? event.category ?? event.stopReason ?? "");
}

export function Audit() {
  const fields = {
    type: { label: "Event", options: anyOf(Object.keys(tones)) },
    vendor: { label: "Vendor" },
    ...useCommonFilters(),
  };
  const list = useList<Event>("/audit", only(useAddress().filters, Object.keys(fields)));
  const columns: Column<Event>[] = [
    { title: "Event", cell: ({ type }) => <Badge tone={tones[type]}>{type}</Badge> },
    { title: "Detail", cell: (event) => <span className="prose">{detailOf(event)}</span> },
    figure(
      "Tokens",
      ofCall((event) => tokensOf(event.usage)),
    ),
    figure(
      "Duration",
      ofCall((event) => duration(event.durationMs)),
    ),
  ];
  return (
    <>
      <Filters fields={fields} />
      <Paged
        list={list}
        none={["No events", "Each call to a model leaves one, as does each change to a key or a budget."]}
      >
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
  const type = "model.refusal";
  const latest = useList<AuditEvent>("/audit", { type }).data?.rows ?? [];
  const categories = [...new Set(latest.map(categoryOf))];
  const fields = { category: { label: "Category", suggestions: categories }, ...useCommonFilters() };
  const list = useList<AuditEvent>("/audit", { ...only(useAddress().filters, Object.keys(fields)), type });
  const columns: Column<Event>[] = [
    { title: "Category", cell: ofCall((event) => <Badge tone="warn">{categoryOf(event)}</Badge>) },
    { title: "Asked as", cell: ofCall((event) => (event.isFallback ? "fallback" : "primary")) },
    { title: "Explanation", cell: ofCall((event) => <span className="prose">{event.explanation}</span>) },
  ];
  return (
    <>
      <Filters fields={fields} />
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
