import { existsSync } from "node:fs";
import { createEngine } from "../engine/create.ts";
import type { CandidateInspection, Inspection } from "../generated/types.ts";
import { checkLive } from "./check/live.ts";
import { columns, defineCommand, FAILED, UsageError } from "./command.ts";
import { loadEnv, loadProject, projectOptions } from "./project.ts";

export default defineCommand({
  options: {
    ...projectOptions,
    "require-keys": { help: "Fail if a route or prompt has no candidate with a key" },
    live: { help: "Try each candidate on a few small calls, with your keys. The calls cost money" },
    model: {
      value: "NAME",
      short: "m",
      multiple: true,
      help: "With --live, try only this model; repeat it for more",
    },
    json: { help: "Print the findings as JSON" },
  },
  async run(options) {
    if (options.model && !options.live) throw new UsageError("--model goes with --live");
    const needsCatalog = !options.model || options.catalog !== undefined || hasCatalogHere();
    const project = needsCatalog ? await loadProject(options) : { env: loadEnv(options) };
    const engine = await createEngine({ ...project, logger() {} });
    if (options.live) return checkLive(engine, options.model, options.json);
    const inspections = await engine.inspect();
    const keyless = inspections.filter(
      ({ candidates }) => candidates.length > 0 && !candidates.some(({ available }) => available),
    );
    if (options.json) {
      console.log(JSON.stringify(inspections, null, 2));
    } else {
      for (const inspection of inspections) console.log(`${describe(inspection)}\n`);
      const names = keyless.map(({ name }) => name).join(", ");
      console.log(`The catalog is valid.${names && ` No candidate has a key for: ${names}.`}`);
    }
    const isUnusable = ({ candidates }: Inspection) =>
      candidates.length > 0 && candidates.every(({ available, problem }) => !available || problem);
    return options["require-keys"] && inspections.some(isUnusable) ? FAILED : 0;
  },
});

function hasCatalogHere(): boolean {
  return ["yaml", "yml", "json"].some((ending) => existsSync(`fairlead.${ending}`));
}

function describe({ name, isRoute, candidates, error, reasoningRequests }: Inspection): string {
  const rows = candidates.map((candidate, at) => [
    `${at + 1}.`,
    candidate.model,
    candidate.vendor,
    access(candidate),
    candidate.priced ? "" : "no price",
  ]);
  return [
    `${isRoute ? "route" : "prompt"} ${name}`,
    columns(rows),
    ...new Set(candidates.map(({ problem }) => problem && `  cannot call ${problem}`)),
    error && `  note: ${error.message}`,
    ...reasoningRequests.map((phrase) => `  note: "${phrase}" asks for reasoning, which some models refuse`),
  ]
    .filter(Boolean)
    .join("\n");
}

function access({ available, needsKey, apiKeyEnv }: CandidateInspection): string {
  if (available) return needsKey ? "has a key" : "needs no key";
  return apiKeyEnv.length > 0 ? `no key: set ${apiKeyEnv.join(" or ")}` : "no key";
}
