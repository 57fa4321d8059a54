import type { RunRecord } from "fairlead";
import { useState } from "react";
import { Button } from "../ui/controls.tsx";
import { time, words } from "../ui/format.ts";
import { Facts, Fold, Section, Verbatim } from "../ui/layout.tsx";
import { Messages } from "../ui/Messages.tsx";
import { Modal } from "../ui/Modal.tsx";
import { Findings, Outcome, RunFacts, Timeline } from "../ui/run.tsx";
import { Notice } from "../ui/states.tsx";
import { useList, useReply } from "./admin.ts";
import { Loaded, Paged } from "./Loaded.tsx";
import { RunTable } from "./RunTable.tsx";

function Details({ run, onOpen }: { run: RunRecord; onOpen(id: string): void }) {
  const children = useList<RunRecord>("/runs", { parentId: run.id });
  const { parentId, error, messages, text } = run;
  const facts = {
    Status: <Outcome run={run} />,
    Started: time(run.startedAt),
    Client: run.agentId,
    "Route or prompt": run.prompt,
    Budget: run.budget,
  };
  return (
    <>
      <Facts facts={facts} />
      <RunFacts run={run} />
      {parentId && <Button onPress={() => onOpen(parentId)}>Open the parent run</Button>}
      {error && (
        <Notice tone="bad">
          <b className="sentence">{words(error.class)}</b>
          <p>{error.message}</p>
        </Notice>
      )}
      <Findings run={run} />
      <Section title="Attempts">
        {run.attempts.length > 0 ? (
          <Timeline run={run} />
        ) : (
          <p className="muted">This run called no model itself.</p>
        )}
      </Section>
      {children.data?.length !== 0 && !children.isPending && (
        <Section title="Child runs">
          <Paged list={children} none={["None", ""]}>
            {(runs) => <RunTable runs={runs} onOpen={onOpen} />}
          </Paged>
        </Section>
      )}
      <Section title="Content">
        {messages && <Messages messages={messages} />}
        {text && <Verbatim>{text}</Verbatim>}
        {!messages && !text && (
          <p className="muted">
            Not stored. A gateway keeps message text only with <code>records.content</code>.
          </p>
        )}
      </Section>
      <Fold title="The whole record">
        <Verbatim>{JSON.stringify(run, null, 2)}</Verbatim>
      </Fold>
    </>
  );
}

export function RunDetails({ id: firstId, onClose }: { id: string; onClose(): void }) {
  const [id, setId] = useState(firstId);
  const record = useReply<RunRecord>(`/runs/${encodeURIComponent(id)}`);
  return (
    <Modal shape="drawer" title={id} onClose={onClose}>
      <Loaded query={record}>{(run) => <Details run={run} onOpen={setId} />}</Loaded>
    </Modal>
  );
}
