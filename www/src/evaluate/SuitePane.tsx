import type { SuiteProblem } from "fairlead/eval";
import { CircleAlert, CircleCheck, FileQuestion, FolderOpen, Upload } from "lucide-react";
import { useMemo } from "react";
import { Tab, TabList, TabPanel, Tabs } from "react-aria-components";
import { openConnections } from "../connections/keys.ts";
import { Button, IconButton } from "../ui/controls.tsx";
import { Editor, type Language } from "../ui/Editor.tsx";
import { plural } from "../ui/format.ts";
import { Scroller } from "../ui/layout.tsx";
import { Empty, Notice, Spinner, Worded } from "../ui/states.tsx";
import { baseName, chooseFiles } from "../workspace/files.ts";
import type { Check } from "./engine.worker.ts";
import { RunSettings } from "./RunSettings.tsx";
import { SuiteBar } from "./SuiteBar.tsx";
import { editFile, fromSuite, savedFile, suites, useOpenFile, useSuite } from "./workspace.ts";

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

const problemsIn = (path: string, suite: string, check?: Check) =>
  check?.problems.filter(({ file }) => (file ?? baseName(suite)) === fromSuite(suite, path)) ?? [];

export function SuitePane({ check, onFiles }: { check?: Check; onFiles(files: [string, File][]): void }) {
  const { files, suite } = useSuite();
  const suiteId = suites.useLibrary((state) => state.openId);
  const wanted = useOpenFile();
  const open = Object.hasOwn(files, wanted) ? wanted : suite;
  const content = files[open] ?? "";
  const paths = [
    suite,
    ...Object.keys(files)
      .filter((path) => path !== suite)
      .sort(),
  ];
  const faults = useMemo(() => problemsIn(open, suite, check), [check, suite, open]);
  return (
    <div className="pane side suite">
      <SuiteBar open={open} onFiles={onFiles} />
      <Tabs selectedKey={open} onSelectionChange={(path) => useOpenFile.setState(String(path))}>
        <div className="tab-bar">
          <TabList aria-label="Files">
            {paths.map((path) => (
              <Tab key={path} id={path}>
                {fromSuite(suite, path)}
                {problemsIn(path, suite, check).length > 0 && <CircleAlert />}
              </Tab>
            ))}
          </TabList>
          <IconButton label="Add files" icon={Upload} onPress={() => chooseFiles("files").then(onFiles)} />
          <IconButton
            label="Open folder"
            icon={FolderOpen}
            onPress={() => chooseFiles("folder").then(onFiles)}
          />
        </div>
        <TabPanel key={`${suiteId} ${open}`} id={open}>
          {typeof content === "string" ? (
            <Editor
              isFile
              label={baseName(open)}
              language={languageOf(open)}
              value={content}
              faults={faults}
              onChange={(text) => editFile(open, text)}
            />
          ) : (
            <Empty icon={FileQuestion} title="Not text">
              <p>
                It is not UTF-8, so it cannot be edited here. A suite can use it as a workbook, an image or
                audio.
              </p>
            </Empty>
          )}
        </TabPanel>
      </Tabs>
      <div className="pane-foot">
        {savedFile(open, content) !== content && (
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
