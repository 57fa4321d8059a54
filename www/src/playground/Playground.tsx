import { ChevronDown, Code, Columns3, FlaskConical, Plus } from "lucide-react";
import { useCallback, useMemo, useState } from "react";
import { vendorOf } from "../connections/catalog.ts";
import { ScriptedNotice } from "../connections/ScriptedNotice.tsx";
import { navigate } from "../shell/route.ts";
import { ActionMenu, Button } from "../ui/controls.tsx";
import { Section } from "../ui/layout.tsx";
import { Messages } from "../ui/Messages.tsx";
import { PaneSwitch } from "../ui/PaneSwitch.tsx";
import { RunButton } from "../ui/RunButton.tsx";
import { useSettled } from "../ui/settled.ts";
import { Empty, Loading, Notice } from "../ui/states.tsx";
import { CopyAs } from "./CopyAs.tsx";
import { add, blankDraft, type Draft, exampleDraft, modelsOf, read, useDraft } from "./draft.ts";
import { LaneCard } from "./LaneCard.tsx";
import { PromptForm } from "./PromptForm.tsx";
import { type Preview, preview } from "./preview.ts";
import { forget, isRunning, runAll, stopAll, useRuns } from "./runs.ts";
import "../styles/playground.css";

const isScripted = (model: string) => vendorOf(model) === "scripted";

/** Only what calls nobody and costs nothing runs unasked. */
function runIfFree() {
  if (useDraft.getState().lanes.flatMap(modelsOf).every(isScripted)) runAll();
}

runIfFree();

function Rendered({ preview }: { preview?: Preview }) {
  const isBlank = useDraft(({ messages }) => messages.every(({ template }) => !template.trim()));
  if (isBlank) return <p className="muted">What the model will be sent appears here as you write.</p>;
  if (!preview) return <Loading>Starting the engine</Loading>;
  if (preview.faults.size > 0) return <Notice>It will render once the marked errors are fixed.</Notice>;
  if (preview.error) return <Notice tone="warn">{preview.error}</Notice>;
  return <Messages messages={preview.messages} />;
}

export default function Playground() {
  const draft = useDraft();
  const reading = useMemo(() => read(draft), [draft]);
  const render = useCallback(() => preview(draft, reading), [draft, reading]);
  const previewed = useSettled(render, 60);
  const isBusy = useRuns((runs) => Object.values(runs).some(isRunning));
  const [isCopying, setCopying] = useState(false);
  const [replaced, setReplaced] = useState<Draft>();
  const models = draft.lanes.flatMap(modelsOf);
  const isReady =
    reading.faults.size === 0 && previewed !== undefined && !previewed.error && models.length > 0;

  function replace(next: Draft) {
    draft.lanes.forEach(forget);
    setReplaced(draft);
    useDraft.setState(next);
    runIfFree();
  }
  async function evaluate() {
    const { openAsSuite } = await import("./suite.ts");
    openAsSuite(draft, reading);
    navigate("evaluate");
  }
  const starts = [
    ["Blank prompt", () => replace(blankDraft)] as const,
    ["The example", () => replace(exampleDraft)] as const,
    ...(replaced ? [["Restore the previous prompt", () => replace(replaced)] as const] : []),
  ];

  return (
    <div className="split">
      <PaneSwitch side="Prompt" main="Answers" />
      <div className="pane side">
        <div className="toolbar">
          <h2>Prompt</h2>
          <ActionMenu actions={starts}>
            <Button look="quiet">
              New <ChevronDown />
            </Button>
          </ActionMenu>
          <Button icon={Code} isDisabled={!isReady} onPress={() => setCopying(true)}>
            Copy as
          </Button>
        </div>
        <div className="pane-body">
          <PromptForm reading={reading} preview={previewed} />
        </div>
      </div>
      <div className="pane">
        <div className="toolbar">
          <h2>Answers</h2>
          <Button look="quiet" icon={Plus} onPress={() => add("lanes", { models: [""] })}>
            Add model
          </Button>
          <Button icon={FlaskConical} isDisabled={!isReady} onPress={evaluate}>
            <span className="wide-only">Make a suite</span>
          </Button>
          <RunButton isRunning={isBusy} canRun={isReady} onRun={runAll} onStop={stopAll} />
        </div>
        <div className="pane-body">
          {models.some(isScripted) && <ScriptedNotice />}
          {draft.lanes.length === 0 && (
            <Empty icon={Columns3} title="No models">
              <p>Add one or more to run the prompt side by side.</p>
            </Empty>
          )}
          <div className="lanes">
            {draft.lanes.map((lane, index) => (
              <LaneCard key={lane.id} lane={lane} number={index + 1} canRun={isReady} />
            ))}
          </div>
          <Section title="Rendered prompt">
            <Rendered preview={previewed} />
          </Section>
        </div>
      </div>
      {isCopying && previewed && (
        <CopyAs reading={reading} rendered={previewed.messages} onClose={() => setCopying(false)} />
      )}
    </div>
  );
}
