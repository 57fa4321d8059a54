import { dequal } from "dequal";
import type { EvalResult } from "fairlead/eval";
import { Download, Grid3x3, Import, PanelLeft, Trash2, Upload } from "lucide-react";
import { useCallback, useState } from "react";
import { DropZone, FileTrigger } from "react-aria-components";
import { useKeys } from "../connections/keys.ts";
import { usePlaces } from "../connections/places.ts";
import { useModels } from "../model/stored.ts";
import { Confirm } from "../ui/Confirm.tsx";
import { ActionMenu, Button, IconButton, Select } from "../ui/controls.tsx";
import { download } from "../ui/download.ts";
import { messageOf } from "../ui/format.ts";
import { type Pane, PaneSwitch } from "../ui/PaneSwitch.tsx";
import { RunButton, type RunButtonProps, useRunKeys } from "../ui/RunButton.tsx";
import { useSettled } from "../ui/settled.ts";
import { Empty, Loading, Notice } from "../ui/states.tsx";
import { readFiles, walk } from "../workspace/files.ts";
import { ApprovalDialog } from "./ApprovalDialog.tsx";
import { exampleFiles } from "./example.ts";
import { Results } from "./Results.tsx";
import { deleteRun, describeRun, importRun, openLatest, openRun, start, stop, useRuns } from "./runs.ts";
import { SuitePane } from "./SuitePane.tsx";
import { ask, check, jobOf } from "./service.ts";
import { addFiles, currentSuite, suites, useSuite } from "./workspace.ts";
import "../styles/evaluate.css";

// On a first visit the example runs by itself. Nobody's own suite ever does.
openLatest().then(() => {
  if (!useRuns.getState().shown && dequal(currentSuite().files, exampleFiles)) start();
});

const formats = [
  ["JSON", "json", "json"],
  ["CSV", "csv", "csv"],
  ["JUnit XML", "junit", "xml"],
  ["HTML report", "html", "html"],
] as const;

const report = (error: unknown) => useRuns.setState({ failure: messageOf(error) });

function takeFiles(found: Parameters<typeof readFiles>[0]) {
  useRuns.setState({ failure: undefined });
  readFiles(found).then(addFiles).catch(report);
}

const exportsOf = (result: EvalResult) =>
  formats.map(([title, format, extension]) => {
    const save = () =>
      ask((service) => service.exportResult(result, format))
        .then((text) => download(`results.${extension}`, text))
        .catch(report);
    return [title, save] as const;
  });

function RunControls({ run }: { run: RunButtonProps }) {
  const { history, activity, shown } = useRuns();
  const [isDeleting, setDeleting] = useState(false);
  const isIdle = activity === "idle";
  const isRunning = activity === "running";
  return (
    <>
      {shown && !isRunning && history.some(({ id }) => id === shown.id) ? (
        <Select
          label="Saved runs"
          bare
          value={shown.id}
          options={history.map((entry) => [entry.id, describeRun(entry)])}
          onChange={openRun}
        />
      ) : (
        <h2>Results</h2>
      )}
      <IconButton
        label="Delete this run"
        icon={Trash2}
        isDisabled={!isIdle || !shown}
        onPress={() => setDeleting(true)}
      />
      <FileTrigger acceptedFileTypes={[".json"]} onSelect={(list) => list?.[0] && importRun(list[0])}>
        <IconButton label="Import a run" icon={Import} isDisabled={!isIdle} />
      </FileTrigger>
      <ActionMenu actions={shown?.result ? exportsOf(shown.result) : []}>
        <Button icon={Download} isDisabled={!shown?.result}>
          <span className="wide-only">Export</span>
        </Button>
      </ActionMenu>
      <RunButton {...run} />
      {isDeleting && shown && (
        <Confirm
          title="Delete this run?"
          action="Delete"
          onConfirm={() => deleteRun(shown.id)}
          onClose={() => setDeleting(false)}
        >
          Its results are removed from this browser. The suite stays.
        </Confirm>
      )}
    </>
  );
}

function Outcome() {
  const { activity, shown, failure, pending, suiteId } = useRuns();
  const other = suites.useLibrary(({ listings, openId }) =>
    listings.find(({ id }) => id === suiteId && id !== openId),
  );
  return (
    <>
      {failure && (
        <div className="pane-head">
          <Notice tone="bad">{failure}</Notice>
        </div>
      )}
      {other && activity === "running" && (
        <div className="pane-head">
          <Notice>This is the run of {other.name}, which is still under way.</Notice>
        </div>
      )}
      {shown && <Results shown={shown} isRunning={activity === "running"} />}
      {!shown && activity !== "idle" && <Loading>Starting the engine</Loading>}
      {!shown && activity === "idle" && (
        <Empty icon={Grid3x3} title="No runs yet">
          <p>Run the suite, or drop in a promptfoo suite with its files, or a CSV of cases.</p>
        </Empty>
      )}
      {pending && <ApprovalDialog approvals={pending.approvals} />}
    </>
  );
}

export default function Evaluate() {
  const suite = useSuite();
  const keys = useKeys();
  const places = usePlaces();
  const models = useModels((state) => state.models);
  const activity = useRuns((runs) => runs.activity);
  // The job's catalog is made of the places and the models.
  const read = useCallback(() => check(jobOf(suite, keys)), [suite, keys, places, models]);
  const checked = useSettled(read, 250);
  const [pane, setPane] = useState<Pane>("main");
  const canRun = activity === "idle" && checked?.plan !== undefined;
  const run = { isRunning: activity === "running", canRun, onRun: start, onStop: stop };
  useRunKeys(start);
  const [showsSuite, setShowsSuite] = useState(true);
  return (
    <DropZone
      className={showsSuite ? "split" : "split folded"}
      aria-label="Drop a suite or cases"
      onDrop={({ items }) => takeFiles(walk(items))}
    >
      <PaneSwitch titles={{ side: "Suite", main: "Results" }} pane={pane} run={run} onChange={setPane} />
      <SuitePane check={checked} onFiles={takeFiles} />
      <div className="pane">
        <div className="toolbar">
          <span className="folder">
            <IconButton
              label={showsSuite ? "Hide the suite" : "Show the suite"}
              icon={PanelLeft}
              onPress={() => setShowsSuite(!showsSuite)}
            />
          </span>
          <RunControls run={run} />
        </div>
        <Outcome />
      </div>
      <div className="drop-hint">
        <Empty icon={Upload} title="Drop to add">
          <p>A suite with its files, its folder, or a CSV of cases.</p>
        </Empty>
      </div>
    </DropZone>
  );
}
