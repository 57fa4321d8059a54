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
import { dirname, extname, parse, relative, resolve } from "node:path";
import { createEngine } from "../engine/create.ts";
import { messageOf } from "../errors.ts";
import { exportResult, printResult, readResult, SuiteError } from "../eval/index.ts";
import type { EvaluateOptions } from "../eval/types.ts";
import { CATALOG_NAMES } from "../files.ts";
import type { EvalPlan, EvalResult, ExportFormat } from "../generated/types.ts";
import { loadCatalog } from "../node.ts";
import type { Engine } from "../types/engine.ts";
import { defineCommand, FAILED, INTERRUPTED, readNumber, UNUSABLE, UsageError } from "./command.ts";
import { CACHE_FOLDER, diskCache } from "./eval/cache.ts";
import { filesBeside, type ProjectFiles } from "./eval/files.ts";
import { askForPermissions } from "./eval/permissions.ts";
import { SuitePrograms } from "./eval/programs/index.ts";
import { progressBar, say } from "./eval/screen.ts";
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
    grader: { value: "ID", help: "The provider that grades" },
    filter: { value: "TEXT", help: "Only cases whose description or variables contain this" },
    limit: { value: "N", short: "n", help: "Only the first cases" },
    "allow-host": {
      value: "HOST",
      multiple: true,
      help: "Let the suite send keys and variables to this host",
    },
    "allow-scripts": { help: "Let the suite run its own programs, with your rights" },
    "allow-file": {
      value: "PATH",
      multiple: true,
      help: "Let the suite read this file or folder outside the project",
    },
    "no-cache": { help: `Ask for every answer anew, and keep none in ${CACHE_FOLDER}` },
    gateway: { value: "URL", help: "Call through a gateway, with the key in FAIRLEAD_CLIENT_KEY" },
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
    // Without a catalog, `prompts/` may well be a suite's own templates, so it is read only when one is named.
    const suite = readFileSync(name);
    const hasPrompts = suite.includes("catalog://") && existsSync("prompts");
    const env = loadEnv(given);
    const engine = await createEngine({
      catalog: hasCatalog || hasPrompts ? await loadCatalog(given.catalog) : {},
      env,
      logger() {},
    });
    if (given.gateway && !env.FAIRLEAD_CLIENT_KEY)
      throw new UsageError("--gateway needs a client key in FAIRLEAD_CLIENT_KEY");

    const fromSuite = (path: string) => `file://${relative(dirname(name), path.replace(/^file:\/\//, ""))}`;
    const files = filesBeside(dirname(name));
    // What the user names here needs no asking, and a program could read any file by itself.
    const named = [...(given.tests ?? []), ...(given.prompts ?? [])].map(fixedPart);
    const everything = given["allow-scripts"] ? [parse(resolve(name)).root] : [];
    for (const path of [...(given["allow-file"] ?? []), ...named, ...everything]) files.allow(path);
    const programs = new SuitePrograms(dirname(name), env);
    const options: EvaluateOptions = {
      suite,
      name,
      files,
      programs,
      allowScripts: given["allow-scripts"],
      cache: given["no-cache"] ? undefined : diskCache(CACHE_FOLDER),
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
      gateway: given.gateway ? { url: given.gateway, key: env.FAIRLEAD_CLIENT_KEY as string } : undefined,
      baseline: given.baseline ? await readBaseline(given.baseline) : undefined,
    };
    try {
      if (given["dry-run"]) return describe(await engine.planEvaluation(options));
      const result = await runOnceAllowed(engine, options, files);
      if (!result) return UNUSABLE;
      for (const { path, format } of outputs) writeFileSync(path, await exportResult(result, format));
      const { columns: width, isTTY } = process.stdout;
      const color = Boolean(isTTY && process.stdout.hasColors());
      process.stdout.write(
        await (given.json
          ? exportResult(result, "json")
          : printResult(result, { width: width || 120, color })),
      );
      if (result.totals.cached) say("cached answers were graded again; --no-cache asks for new ones");
      return exitCode(result, leastRate);
    } catch (error) {
      if (!(error instanceof SuiteError)) throw error;
      say(error.message);
      return UNUSABLE;
    } finally {
      await programs.close();
      // A timer or socket that a program left open must not keep the command from ending.
      if (programs.hasRun) setTimeout(() => process.stdout.write("", () => process.exit()), 100).unref();
    }
  },
});

/** A path without its sheet or function, or the folder in which a glob starts. */
function fixedPart(reference: string): string {
  const path = reference.replace(/^file:\/\//, "").replace(/(\.\w+)[#:][^/\\]*$/, "$1");
  return existsSync(path) ? path : path.replace(/[^/\\]*[*?[{].*$/, "") || ".";
}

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

function describe({ cases, columns, cells, approvals, programs, missingKeys, warnings }: EvalPlan): number {
  for (const warning of warnings) say(warning);
  process.stdout.write(`${cases.length} cases × ${columns.length} columns: ${cells} cells\n`);
  for (const { host, secrets } of approvals) say(`--allow-host ${host} would send it ${secrets.join(", ")}`);
  if (programs.length > 0) say(`--allow-scripts would run ${programs.join(", ")}`);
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

class MissingKeys extends Error {}

/** Undefined when the suite did not start, for a reason that has been printed. */
async function runOnceAllowed(
  engine: Engine,
  options: EvaluateOptions,
  files: ProjectFiles,
): Promise<EvalResult | undefined> {
  for (;;) {
    try {
      return await runWithProgress(engine, options);
    } catch (error) {
      if (error instanceof MissingKeys) return undefined;
      if (!(error instanceof SuiteError)) throw error;
      const missingKeys = error.plan?.missingKeys ?? [];
      reportMissing(missingKeys);
      if (!(await askForPermissions(error, options, files)) || missingKeys.length > 0) return undefined;
    }
  }
}

async function runWithProgress(engine: Engine, options: EvaluateOptions): Promise<EvalResult> {
  const interrupt = new AbortController();
  const stop = () => interrupt.abort();
  const bar = progressBar();
  let warned = 0;
  const onStart = ({ warnings, missingKeys, approvals }: EvalPlan) => {
    for (const warning of warnings) say(warning);
    warned = warnings.length;
    reportMissing(missingKeys);
    if (missingKeys.length > 0) throw new MissingKeys();
    for (const { host, secrets } of approvals) {
      say(`${secrets.join(", ")} is not sent to ${host}; --allow-host ${host} sends it`);
    }
    process.once("SIGINT", stop);
  };
  const onCells: EvaluateOptions["onCells"] = (_, progress) => bar.show(progress);
  const result = await engine
    .evaluate({ ...options, signal: interrupt.signal, onStart, onCells })
    .finally(bar.clear);
  for (const warning of result.warnings.slice(warned)) say(warning);
  return result;
}

function exitCode({ status, success, summaries }: EvalResult, leastRate: number | undefined): number {
  if (status === "cancelled") return INTERRUPTED;
  if (leastRate === undefined || status === "capped") return success ? 0 : FAILED;
  return summaries.every(({ passRate }) => passRate === null || passRate * 100 >= leastRate - 1e-9)
    ? 0
    : FAILED;
}
