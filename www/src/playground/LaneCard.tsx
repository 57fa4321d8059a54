import type { RunResult } from "fairlead";
import { CornerDownRight, Ellipsis, Plus, X } from "lucide-react";
import { useRef } from "react";
import { flushSync } from "react-dom";
import { GATEWAY, openConnections } from "../connections/keys.ts";
import { ModelPicker } from "../connections/ModelPicker.tsx";
import { ServerHint } from "../connections/ServerHint.tsx";
import { ActionMenu, Button, IconButton } from "../ui/controls.tsx";
import { words } from "../ui/format.ts";
import { JsonView } from "../ui/JsonView.tsx";
import { Fold, Verbatim } from "../ui/layout.tsx";
import { Findings, hasFailedOver, Outcome, RunFacts, Timeline } from "../ui/run.tsx";
import { Badge, Notice, Spinner, Worded } from "../ui/states.tsx";
import { change, type Lane, modelsOf, remove } from "./draft.ts";
import { forget, type LaneRun, requestOf, runLane, useRuns } from "./runs.ts";

const advice = {
  gateway: {
    noKey: "The page has no client key for the gateway yet.",
    unreached: "Check that the gateway is running.",
  },
  other: {
    noKey: "This vendor has no key yet.",
    unreached: "A server must also allow this page's origin (CORS).",
  },
};

function Failure({ result: { error, refusal, status, vendor, selection } }: { result: RunResult }) {
  if (refusal) return <Notice tone="warn">{refusal.explanation ?? "The model declined to answer."}</Notice>;
  if (!error || status === "cancelled") return null;
  const needsKey = error.class === "no_credentials" || error.class === "authentication";
  const isUnreached = error.class === "network" && !error.bound;
  const isGateway = (vendor ?? selection?.candidates[0]?.vendor) === GATEWAY;
  const { noKey, unreached } = isGateway ? advice.gateway : advice.other;
  return (
    <>
      <Notice tone="bad">
        <b className="sentence">{words(error.class)}</b>
        <p>
          <Worded text={error.class === "no_credentials" ? noKey : error.message} />
        </p>
        {isUnreached && <p>{unreached}</p>}
        {needsKey && <Button onPress={openConnections}>Set a key</Button>}
      </Notice>
      {vendor && (isUnreached || error.status === 404 || error.status === 405) && (
        <ServerHint vendor={vendor} />
      )}
    </>
  );
}

function Finished({ run, result }: { run: LaneRun; result: RunResult }) {
  const text = result.text || run.text;
  const typed = result.success && result.value !== text ? result.valueJson : undefined;
  return (
    <>
      <Failure result={result} />
      {typed ? <JsonView json={typed} /> : text && <Verbatim>{text}</Verbatim>}
      <Findings run={result} />
      {typed && (
        <Fold title="Raw reply">
          <Verbatim>{text}</Verbatim>
        </Fold>
      )}
    </>
  );
}

function Answer({ run, isStale }: { run: LaneRun; isStale: boolean }) {
  const { result, failure, text, reasoning } = run;
  if (failure) {
    return (
      <div className="lane-body">
        <Notice tone="bad">{failure}</Notice>
      </div>
    );
  }
  return (
    <>
      <div className="lane-body">
        <div className="row" role="status">
          {result ? (
            <Outcome run={result} />
          ) : (
            <Badge tone="accent">
              <Spinner /> {text || reasoning ? "streaming" : "waiting"}
            </Badge>
          )}
          {result && hasFailedOver(result) && <Badge tone="warn">failed over</Badge>}
          {isStale && <Badge>edited since</Badge>}
        </div>
        {reasoning && (
          <Fold title="Reasoning" open={!text}>
            <Verbatim>{reasoning}</Verbatim>
          </Fold>
        )}
        {result ? <Finished run={run} result={result} /> : text && <Verbatim>{text}</Verbatim>}
      </div>
      {result && result.attempts.length > 0 && (
        <div className="lane-foot">
          <RunFacts run={result} />
          <Timeline run={result} />
        </div>
      )}
    </>
  );
}

interface LaneCardProps {
  lane: Lane;
  number: number;
  canRun: boolean;
}

export function LaneCard({ lane, number, canRun }: LaneCardProps) {
  const run = useRuns((runs) => runs[lane.id]);
  const hasModel = modelsOf(lane).length > 0;
  const setModels = (models: string[]) => change("lanes", lane.id, { models });
  const head = useRef<HTMLDivElement>(null);
  function addFallback() {
    flushSync(() => setModels([...lane.models, ""]));
    head.current?.querySelector<HTMLElement>(".row:last-of-type input")?.focus();
  }
  function discard() {
    forget(lane);
    remove("lanes", lane.id);
  }
  const actions = [
    ...(canRun && hasModel ? [["Run this column", () => runLane(lane)] as const] : []),
    ["Remove this column", discard] as const,
  ];
  return (
    <section className="card lane" aria-label={`Column ${number}`}>
      <div ref={head} className="lane-head">
        {lane.models.map((model, index) => (
          <div key={index} className="row">
            {index > 0 && <CornerDownRight className="muted" />}
            <ModelPicker
              label={index === 0 ? "Model" : `Fallback ${index}`}
              value={model}
              onChange={(model) => setModels(lane.models.with(index, model))}
            />
            {index === 0 ? (
              <ActionMenu actions={actions}>
                <IconButton label="Column actions" icon={Ellipsis} />
              </ActionMenu>
            ) : (
              <IconButton
                label={`Remove fallback ${index}`}
                icon={X}
                onPress={() => setModels(lane.models.toSpliced(index, 1))}
              />
            )}
          </div>
        ))}
        <Button look="quiet" icon={Plus} onPress={addFallback}>
          Fallback
        </Button>
      </div>
      {run ? (
        <Answer run={run} isStale={run.request !== JSON.stringify(requestOf(lane))} />
      ) : (
        <p className="state muted">
          {hasModel ? "Run the prompt to see this model's answer." : "Choose a model."}
        </p>
      )}
    </section>
  );
}
