import { Code, Columns3, FlaskConical, Plus } from "lucide-react";
import { useCallback, useMemo, useState } from "react";
import { flushSync } from "react-dom";
import { ScriptedNotice } from "../connections/ScriptedNotice.tsx";
import { navigate } from "../shell/route.ts";
import { Button } from "../ui/controls.tsx";
import { deferredDialog } from "../ui/Deferred.tsx";
import { messageOf } from "../ui/format.ts";
import { Section } from "../ui/layout.tsx";
import { Messages } from "../ui/Messages.tsx";
import { onDemand } from "../ui/on-demand.ts";
import { type Pane, PaneSwitch } from "../ui/PaneSwitch.tsx";
import { RunButton, useRunKeys } from "../ui/RunButton.tsx";
import { withRules } from "../ui/rules.ts";
import { useSettled } from "../ui/settled.ts";
import { Empty, Loading, Notice } from "../ui/states.tsx";
import { add, modelsOf, prompts, useDraft } from "./draft.ts";
import { LaneCard } from "./LaneCard.tsx";
import { PromptBar } from "./PromptBar.tsx";
import { PromptForm } from "./PromptForm.tsx";
import { type Preview, preview } from "./preview.ts";
import { read } from "./reading.ts";
import { isRunning, isScripted, runAll, stopAll, useRuns } from "./runs.ts";
import "../styles/playground.css";

const CopyAs = deferredDialog(() => import("./CopyAs.tsx"));

const loadSuiteMaker = onDemand(() => withRules(() => import("./suite.ts")));

function Rendered({ preview, hasFaults }: { preview?: Preview; hasFaults: boolean }) {
  const isBlank = useDraft().messages.every(({ template }) => !template.trim());
  if (isBlank) return <p className="muted">What the model will be sent appears here as you write.</p>;
  if (!preview) return <Loading>Starting the engine</Loading>;
  if (hasFaults) return <p className="muted">It will render once the marked errors are fixed.</p>;
  if (preview.error) return <Notice tone="warn">{preview.error}</Notice>;
  return <Messages messages={preview.messages} />;
}

export default function Playground() {
  const draft = useDraft();
  const openId = prompts.useLibrary((state) => state.openId);
  const reading = useMemo(() => read(draft), [draft]);
  const render = useCallback(() => preview(draft, reading), [draft, reading]);
  const previewed = useSettled(render, 60);
  const faults = useMemo(
    () => new Map([...(previewed?.faults ?? []), ...reading.faults]),
    [previewed, reading],
  );
  const isBusy = useRuns((runs) => Object.values(runs).some(isRunning));
  const [pane, setPane] = useState<Pane>("main");
  const [isCopying, setCopying] = useState(false);
  const [failure, setFailure] = useState<string>();
  const models = draft.lanes.flatMap(modelsOf);
  const isReady = faults.size === 0 && previewed !== undefined && !previewed.error && models.length > 0;
  const run = { isRunning: isBusy, canRun: isReady, onRun: runAll, onStop: stopAll };
  useRunKeys(runAll);

  async function makeSuite() {
    setFailure(undefined);
    try {
      const { openAsSuite } = await loadSuiteMaker();
      openAsSuite(draft, reading);
      navigate("evaluate");
    } catch (error) {
      setFailure(`The suite could not be made. ${messageOf(error)}`);
    }
  }
  function addLane(model: string) {
    flushSync(() => add("lanes", { models: [model] }));
    const lane = document.querySelector(".lane:last-child");
    lane?.scrollIntoView({ block: "nearest" });
    lane?.querySelector("input")?.focus();
  }
  function showFault() {
    flushSync(() => setPane("side"));
    document.querySelector(".side [role=alert]")?.scrollIntoView({ block: "center" });
  }

  return (
    <div className="split">
      <PaneSwitch titles={{ side: "Prompt", main: "Answers" }} pane={pane} run={run} onChange={setPane} />
      <div className="pane side">
        <PromptBar />
        <div className="pane-body">
          <PromptForm key={openId} faults={faults} />
        </div>
      </div>
      <div className="pane">
        <div className="toolbar">
          <h2>Answers</h2>
          <Button look="quiet" icon={Plus} onPress={() => addLane("")}>
            <span className="wide-only">Add model</span>
          </Button>
          <Button icon={Code} isDisabled={!isReady} onPress={() => setCopying(true)}>
            <span className="wide-only">Copy as</span>
          </Button>
          <Button icon={FlaskConical} isDisabled={!isReady} onPress={makeSuite}>
            <span className="wide-only">Make a suite</span>
          </Button>
          <RunButton {...run} />
        </div>
        <div className="pane-body">
          {failure && <Notice tone="bad">{failure}</Notice>}
          {faults.size > 0 && (
            <Notice tone="warn" action={<Button onPress={showFault}>Show</Button>}>
              The prompt cannot run until its marked errors are fixed.
            </Notice>
          )}
          {models.some(isScripted) && (
            <ScriptedNotice onUse={models.every(isScripted) ? addLane : undefined} />
          )}
          {draft.lanes.length === 0 && (
            <Empty icon={Columns3} title="No models">
              <p>Add one or more to run the prompt side by side.</p>
            </Empty>
          )}
          <div key={openId} className="lanes">
            {draft.lanes.map((lane, index) => (
              <LaneCard key={lane.id} lane={lane} number={index + 1} canRun={isReady} />
            ))}
          </div>
          <Section title="Rendered prompt">
            <Rendered preview={previewed} hasFaults={faults.size > 0} />
          </Section>
        </div>
      </div>
      {isCopying && previewed && (
        <CopyAs reading={reading} rendered={previewed.messages} onClose={() => setCopying(false)} />
      )}
    </div>
  );
}
