import type { SuiteProblem } from "fairlead/eval";
import { CircleCheck, Ellipsis, FileQuestion, FolderOpen, Upload } from "lucide-react";
import { useMemo } from "react";
import { FileTrigger, Tab, TabList, TabPanel, Tabs } from "react-aria-components";
import { GATEWAY, openConnections, useKeys } from "../connections/keys.ts";
import { ActionMenu, Button, Field, IconButton, Select } from "../ui/controls.tsx";
import { download } from "../ui/download.ts";
import { Editor, type Language } from "../ui/Editor.tsx";
import { plural } from "../ui/format.ts";
import { Scroller } from "../ui/layout.tsx";
import { Empty, Notice, Spinner, Worded } from "../ui/states.tsx";
import { chosen } from "./dropped.ts";
import type { Check } from "./engine.worker.ts";
import { exampleFiles } from "./example.ts";
import {
  baseName,
  changeUndoably,
  fromSuite,
  mayHoldCases,
  removeFile,
  replaceWorkspace,
  useReplaced,
  useWorkspace,
} from "./workspace.ts";
import { isSavedWhole } from "./written-keys.ts";

function languageOf(path: string): Language {
  if (/\.ya?ml$/i.test(path)) return "yaml";
  if (/\.jsonl?$/i.test(path)) return "json";
  return /\.[ct]sv$/i.test(path) ? "text" : "jinja";
}

const placeOf = ({ file, line, path }: SuiteProblem) =>
  `${[file, line].filter(Boolean).join(":")} ${path}`.trim();

function Readiness({ check }: { check?: Check }) {
  if (!check) {
    return (
      <p className="row muted">
        <Spinner /> Reading the suite
      </p>
    );
  }
  const { plan, problems } = check;
  const keyless = [...new Set(plan?.missingKeys.map(({ vendor }) => vendor))];
  return (
    <Scroller className="stack readiness">
      {problems.map((problem, index) => (
        <Notice key={index} tone="bad">
          <code>{placeOf(problem)}</code>
          <p>
            <Worded text={problem.message} />
          </p>
        </Notice>
      ))}
      {keyless.length > 0 && (
        <Notice tone="warn" action={<Button onPress={openConnections}>Set a key</Button>}>
          No key for {keyless.join(", ")}. Those cells will be errors.
        </Notice>
      )}
      {plan?.warnings.map((warning) => (
        <Notice key={warning} tone="warn">
          {warning}
        </Notice>
      ))}
      {plan && (
        <p className="row muted">
          <CircleCheck /> {plural(plan.cases, "case")}, {plural(plan.columns.length, "column")},{" "}
          {plural(plan.cells, "cell")}
        </p>
      )}
    </Scroller>
  );
}

const ways = [
  ["direct", "Straight to providers"],
  ["gateway", "Through the gateway"],
] as const;

function RunSettings() {
  const workspace = useWorkspace();
  const hasGateway = useKeys((keys) => Boolean(keys[GATEWAY]));
  const { files, suite, cases, throughGateway } = workspace;
  const sources = Object.keys(files).filter((path) => path !== suite && mayHoldCases(path));
  const amount = (key: "repeat" | "concurrency" | "maxCostUsd") => ({
    type: "number",
    value: workspace[key],
    onChange: (text: string) => useWorkspace.setState({ [key]: text }),
  });
  return (
    <>
      <div className="fields">
        <Select
          label="Cases"
          value={cases}
          options={[
            ["", "The suite's own"],
            ...sources.map((path) => [path, fromSuite(suite, path)] as const),
          ]}
          onChange={(cases) => useWorkspace.setState({ cases })}
        />
        {(hasGateway || throughGateway) && (
          <Select
            label="Calls go"
            value={throughGateway ? "gateway" : "direct"}
            options={ways}
            onChange={(way) => useWorkspace.setState({ throughGateway: way === "gateway" })}
          />
        )}
      </div>
      <div className="fields">
        <Field label="Repeats" placeholder="Default" min={1} {...amount("repeat")} />
        <Field label="Calls at once" placeholder="Default" min={1} {...amount("concurrency")} />
        <Field label="Cap, in USD" placeholder="None" min={0} step="any" {...amount("maxCostUsd")} />
      </div>
    </>
  );
}

export function SuitePane({ check, onFiles }: { check?: Check; onFiles(files: [string, File][]): void }) {
  const { files, suite, open: wanted } = useWorkspace();
  const replaced = useReplaced();
  const open = Object.hasOwn(files, wanted) ? wanted : suite;
  const content = files[open] ?? "";
  const paths = [suite, ...Object.keys(files).filter((path) => path !== suite)];
  const faults = useMemo(
    () => check?.problems.filter(({ file }) => (file ?? baseName(suite)) === fromSuite(suite, open)),
    [check, suite, open],
  );
  const actions = [
    ["Download this file", () => download(baseName(open), content)] as const,
    ...(open === suite
      ? []
      : [
          ["Use this file as the suite", () => changeUndoably({ suite: open })] as const,
          ["Remove this file", () => removeFile(open)] as const,
        ]),
    ["Open the example", () => replaceWorkspace("suite.yaml", exampleFiles)] as const,
    ...(replaced ? [["Restore the previous files", () => changeUndoably(replaced)] as const] : []),
  ];
  return (
    <div className="pane side suite">
      <div className="toolbar">
        <h2>Suite</h2>
        <FileTrigger acceptDirectory onSelect={(list) => onFiles(chosen(list))}>
          <Button look="quiet" icon={FolderOpen}>
            Open folder
          </Button>
        </FileTrigger>
        <FileTrigger allowsMultiple onSelect={(list) => onFiles(chosen(list))}>
          <Button icon={Upload}>Add files</Button>
        </FileTrigger>
        <ActionMenu actions={actions}>
          <IconButton label="Suite actions" icon={Ellipsis} />
        </ActionMenu>
      </div>
      <Tabs selectedKey={open} onSelectionChange={(path) => useWorkspace.setState({ open: String(path) })}>
        <div className="tab-bar">
          <TabList aria-label="Files">
            {paths.map((path) => (
              <Tab key={path} id={path}>
                {fromSuite(suite, path)}
              </Tab>
            ))}
          </TabList>
        </div>
        <TabPanel key={open} id={open}>
          {typeof content === "string" ? (
            <Editor
              isFile
              label={baseName(open)}
              language={languageOf(open)}
              value={content}
              faults={faults}
              onChange={(text) =>
                useWorkspace.setState({ files: { ...useWorkspace.getState().files, [open]: text } })
              }
            />
          ) : (
            <Empty icon={FileQuestion} title="Not UTF-8 text">
              <p>A suite can use it only as an image or as audio, and it cannot be edited here.</p>
            </Empty>
          )}
        </TabPanel>
      </Tabs>
      <div className="pane-foot">
        {!isSavedWhole(open, content) && (
          <Notice>
            {typeof content === "string" ? "Keys written in this file are" : "This file is"} not kept across a
            reload.
          </Notice>
        )}
        <Readiness check={check} />
        <RunSettings />
      </div>
    </div>
  );
}
