import { SearchX } from "lucide-react";
import { useDeferredValue, useMemo, useState } from "react";
import { Tab, TabList, TabPanel, Tabs } from "react-aria-components";
import { ScriptedNotice } from "../connections/ScriptedNotice.tsx";
import { Field, Segments } from "../ui/controls.tsx";
import { deferred } from "../ui/Deferred.tsx";
import { count, spend } from "../ui/format.ts";
import { Facts, Meter } from "../ui/layout.tsx";
import { duration, usd } from "../ui/rules.ts";
import { Badge, Empty, Notice, Spinner } from "../ui/states.tsx";
import type { Filter } from "./board.ts";
import { CellDetails } from "./CellDetails.tsx";
import { Compare } from "./Compare.tsx";
import { Grid } from "./Grid.tsx";
import type { Shown } from "./runs.ts";

const Tradeoffs = deferred(() => import("./Tradeoffs.tsx"));

const filters = [
  ["all", "All"],
  ["failures", "Failures"],
  ["disagreements", "Disagreements"],
] as const;

const endings = { completed: "completed", cancelled: "stopped", capped: "stopped at the spending cap" };

function Summary({ shown: { progress, result }, isRunning }: { shown: Shown; isRunning: boolean }) {
  const { done, total, passed, failed, errors, skipped, costUsd, elapsedMs } = progress;
  const state = result ? (
    <Badge tone={result.status === "completed" ? "neutral" : "warn"}>{endings[result.status]}</Badge>
  ) : (
    <Badge tone="accent">
      {isRunning && <Spinner />} {count(done)} of {count(total)}
    </Badge>
  );
  const facts = {
    Passed: count(passed),
    Failed: count(failed),
    Errors: count(errors),
    Skipped: skipped > 0 ? count(skipped) : null,
    Cached: progress.cached ? count(progress.cached) : null,
    Cost: spend(costUsd, result?.summaries.some((summary) => summary.costIncomplete) ?? false, usd),
    Time: elapsedMs > 0 ? duration(elapsedMs) : null,
  };
  return (
    <div className="stack">
      <div className="spread">
        <Facts large facts={facts} />
        {state}
      </div>
      <Meter parts={{ good: passed / total, bad: failed / total, warn: errors / total }} />
      <p className="unseen" role="status">
        {result && `Run ${endings[result.status]}: ${passed} passed, ${failed} failed, ${errors} errors.`}
      </p>
    </div>
  );
}

export function Results({ shown, isRunning }: { shown: Shown; isRunning: boolean }) {
  const { id, board, result } = shown;
  const [tab, setTab] = useState("grid");
  const [filter, setFilter] = useState<Filter>("all");
  const [search, setSearch] = useState("");
  const [opened, setOpened] = useState<{ caseIndex: number; column: number }>();
  const term = useDeferredValue(search);
  const rows = useMemo(() => shown.board.rows(filter, term), [shown, filter, term]);
  const selected = result ? tab : "grid";
  return (
    <>
      <div className="pane-head">
        {board.columns.some(({ provider }) => provider.startsWith("scripted/")) && <ScriptedNotice />}
        {result?.warnings.map((warning) => (
          <Notice key={warning} tone="warn">
            {warning}
          </Notice>
        ))}
        <Summary shown={shown} isRunning={isRunning} />
      </div>
      <Tabs
        selectedKey={selected}
        disabledKeys={result ? [] : ["compare", "charts"]}
        onSelectionChange={(key) => setTab(String(key))}
      >
        <div className="tab-bar">
          <TabList aria-label="Results">
            <Tab id="grid">Grid</Tab>
            <Tab id="compare">Compare</Tab>
            <Tab id="charts">Cost and latency</Tab>
          </TabList>
          {selected === "grid" && (
            <div className="row">
              <Segments label="Show" value={filter} options={filters} onChange={setFilter} />
              <Field
                label="Search cases and outputs"
                bare
                type="search"
                placeholder="Search"
                value={search}
                onChange={setSearch}
              />
            </div>
          )}
        </div>
        <TabPanel id="grid">
          {rows.length > 0 ? (
            <Grid
              key={`${id} ${filter} ${term}`}
              board={board}
              rows={rows}
              summaries={result?.summaries}
              isRunning={isRunning}
              onOpen={(caseIndex, column) => setOpened({ caseIndex, column })}
            />
          ) : (
            <Empty icon={SearchX} title={term || filter === "all" ? "No case matches" : `No ${filter}`} />
          )}
        </TabPanel>
        <TabPanel id="compare">
          {result && <Compare key={id} id={id} result={result} board={board} />}
        </TabPanel>
        <TabPanel id="charts">{result && <Tradeoffs result={result} />}</TabPanel>
      </Tabs>
      {opened && <CellDetails board={board} {...opened} onClose={() => setOpened(undefined)} />}
    </>
  );
}
