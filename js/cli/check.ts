import { createEngine } from "../engine/create.ts";
import type { CandidateInspection, Inspection } from "../generated/types.ts";
import { columns, defineCommand, FAILED } from "./command.ts";
import { loadProject, projectOptions } from "./project.ts";

export default defineCommand({
  options: {
    ...projectOptions,
    "require-keys": { help: "Fail if a route or prompt has no candidate with a key" },
    json: { help: "Print the findings as JSON" },
  },
  async run(options) {
    const engine = await createEngine({ ...(await loadProject(options)), logger() {} });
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
    return options["require-keys"] && keyless.length > 0 ? FAILED : 0;
  },
});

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
