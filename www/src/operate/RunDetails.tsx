import { useQuery } from "@tanstack/react-query";
import type { RunRecord } from "fairlead";
import { SquarePen } from "lucide-react";
import { navigate } from "../shell/route.ts";
import { Button } from "../ui/controls.tsx";
import { Form } from "../ui/Form.tsx";
import { describeCall, utcTime, words } from "../ui/format.ts";
import { JsonView } from "../ui/JsonView.tsx";
import { Facts, Fold, Section, Verbatim } from "../ui/layout.tsx";
import { Messages } from "../ui/Messages.tsx";
import { Modal } from "../ui/Modal.tsx";
import { onDemand } from "../ui/on-demand.ts";
import { Findings, Outcome, RunFacts, Timeline, wasLost } from "../ui/run.tsx";
import { Notice } from "../ui/states.tsx";
import { useAddress } from "./address.ts";
import { useList } from "./admin.ts";
import { describeTags } from "./attribution.ts";
import { useBudgetTitle } from "./budgets/names.ts";
import { Loaded, Paged } from "./Loaded.tsx";
import { RunTable } from "./RunTable.tsx";
import { fetchRun, isText, type StoredRun } from "./record.ts";

const loadPromptMaker = onDemand(() => import("./to-prompt.ts"));

/** A run's attempts are saved when it ends. */
function whyNoAttempts(run: RunRecord): string {
  if (run.cache === "hit") return "It was answered from the response cache, so it called no model.";
  if (run.status === "running") return "It is still running. Its attempts are recorded when it ends.";
  if (wasLost(run)) return "Its attempts were never recorded. It may have called a model, and been billed.";
  return "This run called no model itself.";
}

function Content({ run }: { run: RunRecord }) {
  const { messages, text, toolCalls } = run;
  const said = [text, ...(toolCalls ?? []).map((call) => `[tool call] ${describeCall(call)}`)].filter(
    Boolean,
  );
  async function open() {
    const { openInPlayground } = await loadPromptMaker();
    openInPlayground(run);
    navigate("playground");
  }
  if (!messages && said.length === 0) {
    return (
      <p className="muted">
        Not stored. A gateway keeps messages only with <code>records.content</code>, once the run has ended.
      </p>
    );
  }
  return (
    <>
      {messages && <Messages messages={messages} />}
      {said.length > 0 && <Verbatim>{said.join("\n")}</Verbatim>}
      {messages && (
        <Form className="row" onSubmit={open}>
          <Button type="submit" icon={SquarePen}>
            Open in the playground
          </Button>
          {!messages.every(isText) && (
            <small>It takes only text, so tool calls and media go as they are shown.</small>
          )}
        </Form>
      )}
    </>
  );
}

function Details({ run, json }: StoredRun) {
  const { openRun } = useAddress();
  const children = useList<RunRecord>("/runs", { parentId: run.id });
  const { parentId, cachedFrom, error } = run;
  const budgetTitle = useBudgetTitle();
  const facts = {
    Status: <Outcome run={run} />,
    Started: utcTime(run.startedAt),
    Client: run.agentId,
    User: run.user?.id,
    Tags: describeTags(run.tags) || null,
    "Route or prompt": run.prompt,
    Model: run.model,
    Budget: run.budget && budgetTitle(run.budget),
    "Response cache": run.cache,
  };
  return (
    <>
      <Facts facts={facts} />
      <RunFacts run={run} />
      {parentId && <Button onPress={() => openRun(parentId)}>Open the parent run</Button>}
      {cachedFrom && <Button onPress={() => openRun(cachedFrom)}>Open the run that was cached</Button>}
      {error && (
        <Notice tone="bad">
          <b className="sentence">{wasLost(run) ? "lost" : words(error.class)}</b>
          <p>{error.message}</p>
        </Notice>
      )}
      <Findings run={run} />
      <Section title="Attempts">
        <Timeline run={run} />
        {run.attempts.length === 0 && <p className="muted">{whyNoAttempts(run)}</p>}
      </Section>
      {children.data?.rows.length !== 0 && !children.isPending && (
        <Section title="Child runs">
          <Paged list={children} none={["None", ""]}>
            {(runs) => <RunTable runs={runs} onOpen={openRun} />}
          </Paged>
        </Section>
      )}
      <Section title="Content">
        <Content run={run} />
      </Section>
      <Fold title="The whole record">
        <JsonView json={json} />
      </Fold>
    </>
  );
}

export function RunDetails({ id, onClose }: { id: string; onClose(): void }) {
  const stored = useQuery({ queryKey: ["run", id], queryFn: () => fetchRun(id), structuralSharing: false });
  return (
    <Modal shape="drawer" title={id} onClose={onClose}>
      <Loaded query={stored}>{(stored) => <Details {...stored} />}</Loaded>
    </Modal>
  );
}
