import { useQuery } from "@tanstack/react-query";
import type { Page, RunRecord } from "fairlead";
import { useState } from "react";
import { stringify } from "yaml";
import { catalogFor } from "../connections/catalog.ts";
import { addSuite, SUITE_FILE } from "../evaluate/workspace.ts";
import { navigate, type Query, withQuery } from "../shell/route.ts";
import { Button, Field, Select } from "../ui/controls.tsx";
import { Form } from "../ui/Form.tsx";
import { count, plural } from "../ui/format.ts";
import { Modal } from "../ui/Modal.tsx";
import { Notice } from "../ui/states.tsx";
import { admin } from "./admin.ts";
import { Loaded } from "./Loaded.tsx";
import { fetchRun } from "./record.ts";
import { canBeCase, type checks, distinct, suiteOf } from "./to-suite.ts";

const MOST_RUNS = 500;
const FETCHED_AT_ONCE = 6;

const checkOptions = [
  ["rubric", "Agrees with the recorded one, by a grader"],
  ["equals", "Is the recorded one exactly"],
  ["none", "Nothing: I will write assertions"],
] as const;

/** A list leaves out what was said, so each run is fetched by itself. */
async function fetchRuns(query: Query, signal: AbortSignal) {
  const { data, nextCursor } = await admin<Page<RunRecord>>(
    withQuery("/runs", { ...query, limit: String(MOST_RUNS) }),
  );
  const runs: RunRecord[] = [];
  for (let start = 0; start < data.length && !signal.aborted; start += FETCHED_AT_ONCE) {
    const stored = await Promise.all(
      data.slice(start, start + FETCHED_AT_ONCE).map(({ id }) => fetchRun(id)),
    );
    runs.push(...stored.map(({ run }) => run));
  }
  const usable = runs.filter(canBeCase);
  return { total: runs.length, usable: usable.length, cases: distinct(usable), hasMore: nextCursor !== null };
}

function Choices({ query, found }: { query: Query; found: Awaited<ReturnType<typeof fetchRuns>> }) {
  const { total, usable, cases, hasMore } = found;
  const [name, setName] = useState(`${query.prompt || query.client || "production"}-runs`);
  const [check, setCheck] = useState<keyof typeof checks>("rubric");
  function make() {
    const { suite, files, models } = suiteOf(name, cases, check);
    addSuite(name, SUITE_FILE, {
      [SUITE_FILE]: suite,
      ...files,
      "fairlead.yaml": stringify(catalogFor(models, "") ?? {}),
    });
    navigate("evaluate");
  }
  if (cases.length === 0) {
    return (
      <Notice tone="warn">
        None of these runs has a chat that a suite can send. A gateway keeps messages only with
        `records.content`.
      </Notice>
    );
  }
  return (
    <Form className="stack" onSubmit={make}>
      <p>
        {hasMore && "The latest "}
        {plural(total, "run")} will become {plural(cases.length, "case")}.
        {usable > cases.length && ` ${count(usable - cases.length)} repeated an earlier question.`}
        {total > usable && ` ${count(total - usable)} had no stored chat, or had audio or files.`}
      </p>
      <Field label="Suite name" required value={name} onChange={setName} />
      <Select label="Check that each answer" value={check} options={checkOptions} onChange={setCheck} />
      <p className="muted">
        Their messages are saved in this browser. A record holds neither tools nor a schema, so add any to the
        suite.
      </p>
      <div className="row end">
        <Button look="primary" type="submit">
          Make the suite
        </Button>
      </div>
    </Form>
  );
}

export default function RunsToSuite({ query, onClose }: { query: Query; onClose(): void }) {
  const found = useQuery({
    queryKey: ["cases", query],
    queryFn: ({ signal }) => fetchRuns(query, signal),
    refetchInterval: false,
    staleTime: Infinity,
    gcTime: 0,
  });
  return (
    <Modal shape="small" title="Make a suite of these runs" onClose={onClose}>
      <Loaded query={found}>{(found) => <Choices query={query} found={found} />}</Loaded>
    </Modal>
  );
}
