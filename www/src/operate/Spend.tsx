// Who spent it: the stats, grouped and filtered as the address says.

import type { Stats, StatsRow } from "fairlead";
import { Coins } from "lucide-react";
import { useState } from "react";
import { navigate, type Query } from "../shell/route.ts";
import { Button } from "../ui/controls.tsx";
import { count, plural } from "../ui/format.ts";
import { Share } from "../ui/Share.tsx";
import { Empty } from "../ui/states.tsx";
import { type Column, figure, Table } from "../ui/Table.tsx";
import { only, useAddress } from "./address.ts";
import { useAll, useNames } from "./admin.ts";
import { isTag, TAG } from "./attribution.ts";
import { useBudgetTitle } from "./budgets/names.ts";
import { ExportCsv } from "./ExportCsv.tsx";
import { days, type FilterFields, Filters, useAttributionFilters } from "./Filters.tsx";
import { Gaps, Loaded } from "./Loaded.tsx";
import { spendOf, tokensOf } from "./stats.ts";

const ROWS_AT_ONCE = 200;
/** Where the gateway counts the users or a tag's values that are past its bound. */
const OTHER = "(other)";

const titles = { client: "Client", user: "User", budget: "Budget", model: "Model", day: "Day (UTC)" };
const choices = [...Object.entries(titles), ["tag", "A tag"]] as const;

/** One of `titles`, or `tag:KEY`. */
type Dimension = string;

const titleOf = (by: Dimension) => (isTag(by) ? by : titles[by as keyof typeof titles]);

const valueIn = (row: StatsRow, by: Dimension) =>
  (isTag(by) ? row.tags[by.slice(TAG.length)] : row[by as keyof typeof titles]) ?? "";

/** A tag is a dimension only once it has been named. */
function dimensionOf(choice = "", tag = ""): Dimension[] {
  if (choice === "tag") return tag ? [TAG + tag] : [];
  return Object.hasOwn(titles, choice) ? [choice] : [];
}

/** The filters that find a row's runs. None does for the runs that lack a value, or are past the bound. */
function runsOf(row: StatsRow, dimensions: Dimension[]): Query | undefined {
  const values = dimensions.map((by) => [by, valueIn(row, by)] as const);
  if (values.some(([, value]) => value === "" || value === OTHER)) return undefined;
  const { day, ...filters } = Object.fromEntries(values);
  return day ? { ...filters, from: day, to: day } : filters;
}

function Groups({ dimensions, filters }: { dimensions: Dimension[]; filters: Query }) {
  const query = { ...filters, groupBy: dimensions.join(",") };
  const stats = useAll<StatsRow, Stats>("/stats", { ...query, limit: "5000" });
  const budgetTitle = useBudgetTitle();
  const [shown, setShown] = useState(ROWS_AT_ONCE);
  function nameOf(row: StatsRow, by: Dimension) {
    const value = valueIn(row, by);
    if (value === "" || value === OTHER) return <i className="muted">{value ? "all others" : "none"}</i>;
    return <span className="name">{by === "budget" ? budgetTitle(value) : value}</span>;
  }
  const order = (a: StatsRow, b: StatsRow) =>
    (dimensions[0] === "day" && valueIn(b, "day").localeCompare(valueIn(a, "day"))) ||
    b.spendUsd - a.spendUsd ||
    b.runs - a.runs;
  return (
    <Loaded query={stats}>
      {({ rows, gaps, last: { from, to, total } }) => {
        const columns: Column<StatsRow>[] = [
          ...dimensions.map((by) => ({ title: titleOf(by), cell: (row: StatsRow) => nameOf(row, by) })),
          figure("Runs", (row) => count(row.runs)),
          figure("Failed", (row) => count(row.errors)),
          ...(total.cacheHits > 0 ? [figure<StatsRow>("Cache hits", (row) => count(row.cacheHits))] : []),
          figure("Tokens", tokensOf),
          figure("Spend", spendOf),
          {
            title: "Share",
            cell: (row) => <Share of={total.spendUsd ? row.spendUsd / total.spendUsd : null} />,
          },
        ];
        function opener(row: StatsRow) {
          const own = runsOf(row, dimensions);
          return own && (() => navigate("operate/runs", { ...filters, from, to, ...own }));
        }
        return (
          <>
            <Gaps gaps={gaps} />
            <div className="spread wrapping">
              <p>
                <b>{spendOf(total)}</b> in {plural(total.runs, "run")}, from {from} to {to} (UTC).
              </p>
              <ExportCsv name={`spend-${from}-to-${to}`} path="/stats" query={query} />
            </div>
            {rows.length === 0 ? (
              <Empty icon={Coins} title="No runs match" />
            ) : (
              <Table
                label="Spend"
                rows={rows.toSorted(order).slice(0, shown)}
                opener={opener}
                columns={columns}
              />
            )}
            {rows.length > shown && <Button onPress={() => setShown(shown + ROWS_AT_ONCE)}>Show more</Button>}
          </>
        );
      }}
    </Loaded>
  );
}

export function Spend() {
  const { filters } = useAddress();
  const names = useNames();
  const attribution = useAttributionFilters();
  const { by = "client", thenBy, byTag, thenByTag } = filters;
  const tagKey = (label: string) => ({
    label,
    placeholder: "Such as team",
    suggestions: attribution.tagKeys,
  });
  const narrowing: FilterFields = {
    client: { label: "Client", suggestions: names?.clients },
    ...attribution.fields,
    model: { label: "Model", suggestions: names?.models },
    ...days,
  };
  const grouping: FilterFields = {
    by: { label: "Group by", options: choices },
    ...(by === "tag" && { byTag: tagKey("Tag's key") }),
    thenBy: { label: "Then by", options: [["", "Nothing"], ...choices] },
    ...(thenBy === "tag" && { thenByTag: tagKey("Second tag's key") }),
  };
  const dimensions = [...new Set([...dimensionOf(by, byTag), ...dimensionOf(thenBy, thenByTag)])];
  return (
    <>
      <Filters fields={{ ...grouping, ...narrowing }} />
      {dimensions.length > 0 ? (
        <Groups dimensions={dimensions} filters={only(filters, Object.keys(narrowing))} />
      ) : (
        <Empty icon={Coins} title="Name the tag to group by" />
      )}
      <small>
        A request names its user in <code>x-fairlead-user</code> or in its protocol's own field, and its tags
        in <code>x-fairlead-tags: team=search,env=prod</code>. A run that two budgets paid for counts under
        its key's.
      </small>
    </>
  );
}
