import {
  accessSync,
  closeSync,
  constants,
  existsSync,
  mkdirSync,
  openSync,
  readFileSync,
  writeFileSync,
} from "node:fs";
import { dirname, extname, relative, resolve } from "node:path";
import { createEngine } from "../engine/create.ts";
import { messageOf } from "../errors.ts";
import { exportResult, printResult, readResult, SuiteError } from "../eval/index.ts";
import type { EvaluateOptions } from "../eval/types.ts";
import { CATALOG_NAMES } from "../files.ts";
import type { EvalPlan, EvalResult, ExportFormat } from "../generated/types.ts";
import { loadCatalog } from "../node.ts";
import type { Engine } from "../types/engine.ts";
import { defineCommand, FAILED, INTERRUPTED, readNumber, UNUSABLE, UsageError } from "./command.ts";
import { filesBeside } from "./eval/files.ts";
import { askToApprove, progressBar, say } from "./eval/screen.ts";
import { loadEnv, projectOptions } from "./project.ts";

const USUAL_SUITES = [
  "fairlead.eval.yaml",
  "promptfooconfig.yaml",
  "promptfooconfig.yml",
  "promptfooconfig.json",
];
const FORMATS: Record<string, ExportFormat> = {
  ".json": "json",
  ".csv": "csv",
  ".xml": "junit",
  ".html": "html",
};

export default defineCommand({
  options: {
    config: {
      value: "SUITE",
      short: "c",
      help: `The suite. Default: ${USUAL_SUITES.slice(0, 2).join(" or ")}`,
    },
    "max-concurrency": { value: "N", short: "j", help: "Cells at once. Default: the suite's, else 4" },
    output: {
      value: "FILE",
      short: "o",
      multiple: true,
      help: "Write .json, .csv, .xml (JUnit) or .html; repeatable",
    },
    baseline: { value: "FILE", help: "Show regressions against an earlier run's JSON" },
    "min-pass-rate": { value: "PERCENT", help: "Succeed if every column reaches it, instead of only at 100" },
    "max-cost": { value: "USD", help: "Never spend more than this, grading included" },
    repeat: { value: "N", help: "Run each cell this many times" },
    tests: { value: "FILE", short: "t", multiple: true, help: "Use these cases instead of the suite's" },
    providers: {
      value: "ID",
      short: "r",
      multiple: true,
      help: "Use these providers instead of the suite's",
    },
    prompts: {
      value: "FILE",
      short: "p",
      multiple: true,
      help: "Use these prompt files instead of the suite's",
    },
    grader: { value: "ID", help: "The provider for llm-rubric" },
    filter: { value: "TEXT", help: "Only cases whose description or variables contain this" },
    limit: { value: "N", short: "n", help: "Only the first cases" },
    "allow-host": {
      value: "HOST",
      multiple: true,
      help: "Let the suite send keys and variables to this host",
    },
    gateway: { value: "URL", help: "Call through a gateway, with the key in FAIRLEAD_API_KEY" },
    "dry-run": { help: "Check the suite and show its size, and call nothing" },
    json: { help: "Print the result as JSON instead of a table" },
    ...projectOptions,
    catalog: { value: "FILE", help: "The catalog, or its folder. Default: the current folder's, if any" },
  },
  async run(given) {
    const name = given.config ?? USUAL_SUITES.find(existsSync);
    if (!name || !existsSync(name))
      throw new UsageError(`there is no ${name ?? USUAL_SUITES[0]}; name the suite with -c`);
    if (/\.[cm]?[jt]s$/.test(name))
      throw new UsageError("a suite in JavaScript is not supported; use YAML or JSON");
    const outputs = (given.output ?? []).map(prepareOutput);
    const leastRate = readNumber(given, "min-pass-rate", "a number from 0 to 100");
    // Only the user's own folder is searched: a catalog is trusted with keys, and a suite's folder is not.
    const hasCatalog = given.catalog !== undefined || CATALOG_NAMES.some(existsSync);
    const env = loadEnv(given);
    const engine = await createEngine({
      catalog: hasCatalog ? await loadCatalog(given.catalog) : {},
      env,
      logger() {},
    });
    if (given.gateway && !env.FAIRLEAD_API_KEY)
      throw new UsageError("--gateway needs a client key in FAIRLEAD_API_KEY");

    const fromSuite = (path: string) => `file://${relative(dirname(name), path.replace(/^file:\/\//, ""))}`;
    const options: EvaluateOptions = {
      suite: readFileSync(name),
      name,
      files: filesBeside(dirname(name)),
      tests: given.tests?.map(fromSuite),
      prompts: given.prompts?.map(fromSuite),
      providers: given.providers,
      grader: given.grader,
      filter: given.filter,
      limit: readNumber(given, "limit", "a whole number from 1"),
      repeat: readNumber(given, "repeat", "a whole number from 1"),
      concurrency: readNumber(given, "max-concurrency", "a whole number from 1"),
      maxCostUsd: readNumber(given, "max-cost", "a plain number"),
      approvedHosts: given["allow-host"] ?? [],
      gateway: given.gateway ? { url: given.gateway, key: env.FAIRLEAD_API_KEY as string } : undefined,
      baseline: given.baseline ? await readBaseline(given.baseline) : undefined,
    };
    try {
      const plan = await engine.planEvaluation(options);
      for (const warning of plan.warnings) say(warning);
      if (given["dry-run"]) return describe(plan);
      if (!(await isCleared(plan, options))) return UNUSABLE;
      const result = await runWithProgress(engine, options);
      for (const { path, format } of outputs) writeFileSync(path, await exportResult(result, format));
      const { columns: width, isTTY } = process.stdout;
      const color = Boolean(isTTY && process.stdout.hasColors());
      process.stdout.write(
        await (given.json
          ? exportResult(result, "json")
          : printResult(result, { width: width || 120, color })),
      );
      for (const warning of result.warnings.slice(plan.warnings.length)) say(warning);
      return exitCode(result, leastRate);
    } catch (error) {
      if (!(error instanceof SuiteError)) throw error;
      say(error.message);
      return UNUSABLE;
    }
  },
});

/** Fails now, not after the run has been paid for. */
function prepareOutput(path: string): { path: string; format: ExportFormat } {
  const format = FORMATS[extname(path).toLowerCase()];
  if (!format)
    throw new UsageError(`-o writes ${Object.keys(FORMATS).join(", ")}, and ${path} is none of them`);
  try {
    mkdirSync(dirname(resolve(path)), { recursive: true });
    if (existsSync(path)) closeSync(openSync(path, "a"));
    else accessSync(dirname(resolve(path)), constants.W_OK);
  } catch (error) {
    throw new UsageError(`cannot write ${path}: ${messageOf(error)}`);
  }
  return { path, format };
}

async function readBaseline(path: string): Promise<EvalResult> {
  try {
    return await readResult(readFileSync(path, "utf8"));
  } catch (error) {
    throw new UsageError(`cannot use ${path} as a baseline: ${messageOf(error)}`);
  }
}

function describe({ cases, columns, cells, approvals, missingKeys }: EvalPlan): number {
  console.log(`${cases.length} cases × ${columns.length} columns: ${cells} cells`);
  for (const { host, secrets } of approvals) say(`--allow-host ${host} would send it ${secrets.join(", ")}`);
  reportMissing(missingKeys);
  return 0;
}

function reportMissing(missingKeys: EvalPlan["missingKeys"]): void {
  for (const { provider, vendor, variables } of missingKeys) {
    say(
      `${provider} has no key; ${variables.length > 0 ? `set ${variables.join(" or ")}` : `give ${vendor} one in the catalog`}`,
    );
  }
}

/** Adds the hosts that the user approves now to `options`. */
async function isCleared({ approvals, missingKeys }: EvalPlan, options: EvaluateOptions): Promise<boolean> {
  reportMissing(missingKeys);
  if (missingKeys.length > 0) return false;
  for (const approval of approvals) {
    const { host, secrets, required } = approval;
    if (!required) say(`${secrets.join(", ")} is not sent to ${host}; --allow-host ${host} sends it`);
    else if (await askToApprove(approval)) options.approvedHosts?.push(host);
    else {
      say(`nothing was sent; to allow it, add --allow-host ${host}`);
      return false;
    }
  }
  return true;
}

async function runWithProgress(engine: Engine, options: EvaluateOptions): Promise<EvalResult> {
  const [interrupt, bar] = [new AbortController(), progressBar()];
  process.once("SIGINT", () => interrupt.abort());
  const onCells: EvaluateOptions["onCells"] = (_, progress) => bar.show(progress);
  return engine.evaluate({ ...options, signal: interrupt.signal, onCells }).finally(bar.clear);
}

function exitCode({ status, success, summaries }: EvalResult, leastRate: number | undefined): number {
  if (status === "cancelled") return INTERRUPTED;
  if (leastRate === undefined || status === "capped") return success ? 0 : FAILED;
  return summaries.every(({ passRate }) => passRate === null || passRate * 100 >= leastRate - 1e-9)
    ? 0
    : FAILED;
}
