import type { RunRecord } from "fairlead";
import { useState } from "react";
import { type Query, useList } from "./admin.ts";
import { days, Filters } from "./Filters.tsx";
import { Paged } from "./Loaded.tsx";
import { RunDetails } from "./RunDetails.tsx";
import { RunTable } from "./RunTable.tsx";

const statuses = ["completed", "failed", "cancelled", "running"];

export function Runs() {
  const [query, setQuery] = useState<Query>({});
  const [opened, setOpened] = useState<string>();
  const list = useList<RunRecord>("/runs", query);
  return (
    <>
      <Filters
        fields={{
          status: ["Status", statuses],
          client: ["Client"],
          prompt: ["Route or prompt"],
          model: ["Model"],
          ...days,
        }}
        onChange={setQuery}
      />
      <Paged list={list} none={["No runs", "None matches, or none has been recorded yet."]}>
        {(runs) => <RunTable runs={runs} onOpen={setOpened} />}
      </Paged>
      {opened && <RunDetails id={opened} onClose={() => setOpened(undefined)} />}
    </>
  );
}
