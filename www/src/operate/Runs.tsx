import type { RunRecord } from "fairlead";
import { FlaskConical } from "lucide-react";
import { useState } from "react";
import { addressOf, type Query } from "../shell/route.ts";
import { Button } from "../ui/controls.tsx";
import { deferredDialog } from "../ui/Deferred.tsx";
import { only, useAddress } from "./address.ts";
import { useList, useNames } from "./admin.ts";
import { ExportCsv } from "./ExportCsv.tsx";
import { anyOf, days, type FilterFields, Filters, useAttributionFilters } from "./Filters.tsx";
import { FirstCall } from "./FirstCall.tsx";
import { Paged } from "./Loaded.tsx";
import { RunTable } from "./RunTable.tsx";

const RunsToSuite = deferredDialog(() => import("./RunsToSuite.tsx"));

/** The statuses that the table shows. To the gateway, a refused run is a failed one. */
const statuses: Record<string, Query> = {
  completed: { status: "completed", refused: "false" },
  failed: { status: "failed", refused: "false" },
  refused: { refused: "true" },
  cancelled: { status: "cancelled" },
  running: { status: "running" },
};

const levels = [
  ["", "Hidden"],
  ["shown", "Shown"],
] as const;

/** As in Overview, a child run counts as part of its parent, whose cost includes it. */
const queryOf = (filters: Query): Query => ({
  ...only(filters, ["client", "user", "budget", "tags", "prompt", "model", "from", "to"]),
  ...statuses[filters.status ?? ""],
  topLevel: filters.children ? "" : "true",
});

function NoMatch({ model }: { model?: string }) {
  if (!model) return <p>None matches these filters.</p>;
  return (
    <p>
      A run is listed under the model that it ended on. Every call to {model} is in the{" "}
      <a className="link" href={addressOf("operate/audit", { model })}>
        audit log
      </a>
      .
    </p>
  );
}

export function Runs() {
  const { filters, openRun } = useAddress();
  const names = useNames();
  const query = queryOf(filters);
  const list = useList<RunRecord>("/runs", query);
  const [isMakingSuite, setMakingSuite] = useState(false);
  const fields: FilterFields = {
    status: { label: "Status", options: anyOf(Object.keys(statuses)) },
    client: { label: "Client", suggestions: names?.clients },
    ...useAttributionFilters().fields,
    prompt: { label: "Route or prompt", suggestions: names && [...names.routes, ...names.prompts] },
    model: { label: "Model", suggestions: names?.models },
    ...days,
    children: { label: "Child runs", options: levels },
    run: { label: "Run id" },
  };
  const hint = Object.keys(filters).length > 0 ? <NoMatch model={filters.model} /> : <FirstCall />;
  return (
    <>
      <Filters fields={fields} />
      <Paged list={list} none={["No runs", hint]}>
        {(runs) => (
          <>
            <div className="spread wrapping">
              <p className="muted">A run's tokens and cost include those of its child runs.</p>
              <ExportCsv name="runs" path="/runs" query={{ ...query, limit: "500" }} />
              <Button icon={FlaskConical} onPress={() => setMakingSuite(true)}>
                Make a suite
              </Button>
            </div>
            <RunTable runs={runs} onOpen={openRun} />
          </>
        )}
      </Paged>
      {isMakingSuite && <RunsToSuite query={query} onClose={() => setMakingSuite(false)} />}
    </>
  );
}
