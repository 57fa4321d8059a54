import { GATEWAY, useKeys } from "../connections/keys.ts";
import { ModelPicker } from "../connections/ModelPicker.tsx";
import { Checkbox, Field, Select } from "../ui/controls.tsx";
import { isCatalogFile } from "../workspace/project.ts";
import { fromSuite, mayHoldCases, suites, useSuite } from "./workspace.ts";

const ways = [
  ["direct", "Straight to providers"],
  ["gateway", "Through the gateway"],
] as const;

export function RunSettings() {
  const workspace = useSuite();
  const hasGateway = useKeys((keys) => Boolean(keys[GATEWAY]));
  const { files, suite, cases, grader, throughGateway, reusesAnswers } = workspace;
  const sources = Object.keys(files).filter(
    (path) => path !== suite && mayHoldCases(path) && !isCatalogFile(path),
  );
  const amount = (key: "repeat" | "concurrency" | "maxCostUsd") => ({
    type: "number",
    value: workspace[key],
    onChange: (text: string) => suites.edit({ [key]: text }),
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
          onChange={(cases) => suites.edit({ cases })}
        />
        <div className="field">
          <span aria-hidden>Grader</span>
          <ModelPicker
            label="Grader"
            placeholder="Default"
            value={grader}
            onChange={(grader) => suites.edit({ grader })}
          />
        </div>
        {(hasGateway || throughGateway) && (
          <Select
            label="Calls go"
            value={throughGateway ? "gateway" : "direct"}
            options={ways}
            onChange={(way) => suites.edit({ throughGateway: way === "gateway" })}
          />
        )}
      </div>
      <div className="fields">
        <Field label="Repeats" placeholder="Default" min={1} {...amount("repeat")} />
        <Field label="Calls at once" placeholder="Default" min={1} {...amount("concurrency")} />
        <Field label="Cap, in USD" placeholder="None" min={0} step="any" {...amount("maxCostUsd")} />
      </div>
      <Checkbox
        label="Reuse answers to requests that were made before"
        value={reusesAnswers}
        onChange={(reusesAnswers) => suites.edit({ reusesAnswers })}
      />
    </>
  );
}
