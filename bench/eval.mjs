// Runs promptfoo beside `fairlead eval`: the same verdicts for the suites in tests/eval, and the time
// that 1,000 cases take. docs/evaluation.md has the figures.

import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { cpus } from "node:os";
import { dirname, join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { startLab, verdictLines, verdictsOf } from "../tests/eval/lab.mjs";
import { execute, root, scratch } from "../tests/support/process.mjs";
import { isIsolated, runIsolated } from "./harness/isolation.mjs";

const USAGE = `Usage: node bench/eval.mjs --promptfoo FOLDER [verdicts] [speed] [--rounds N] [--record]

FOLDER is where \`npm install promptfoo\` was run. --record saves promptfoo's verdicts for the tests.`;
const [CASES, CONCURRENCY, LEAST_RATIO] = [1000, 16, 5];

const options = {
  promptfoo: { type: "string" },
  rounds: { type: "string", default: "3" },
  record: { type: "boolean" },
};
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const installed = resolve(values.promptfoo ?? ".", "node_modules/promptfoo/package.json");
if (!existsSync(installed)) {
  console.error(USAGE);
  process.exit(2);
}
if (!isIsolated) {
  runIsolated();
  console.error("promptfoo is run only where `unshare` can keep it off the network.");
  process.exit(2);
}

const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));
const manifest = readJson(installed);
const lab = await startLab();
const home = scratch();
const env = {
  ...lab.env,
  PATH: process.env.PATH,
  HOME: home,
  PROMPTFOO_CONFIG_DIR: home,
  PROMPTFOO_DISABLE_TELEMETRY: "1",
  PROMPTFOO_DISABLE_UPDATE: "1",
  PROMPTFOO_DISABLE_SHARING: "1",
  PROMPTFOO_DISABLE_REMOTE_GENERATION: "1",
};
const programs = {
  promptfoo: [
    join(dirname(installed), manifest.bin.promptfoo),
    "eval",
    "--no-cache",
    "--no-table",
    "--no-share",
  ],
  fairlead: [join(root, "dist/cli.js"), "eval"],
};

/** Its verdicts, and the seconds from starting the process to its end. */
async function run(tool, suite, more = []) {
  const file = join(scratch(), "result.json");
  const args = [...programs[tool], "-c", suite, "-j", String(CONCURRENCY), "-o", file, ...more];
  const began = performance.now();
  const { stdout, stderr } = await execute(process.execPath, args, { env, cwd: dirname(suite) });
  const seconds = (performance.now() - began) / 1000;
  assert.ok(existsSync(file), `${tool} wrote no result for ${suite}\n${stdout}\n${stderr}`);
  if (tool === "fairlead") return { seconds, verdicts: verdictsOf(readJson(file)) };
  const cells = readJson(file).results.results.map(({ success, score, testCase, provider, prompt }) => ({
    passed: success,
    score,
    description: testCase.description,
    provider: provider.label || provider.id,
    prompt: prompt.raw,
  }));
  return { seconds, verdicts: verdictLines(cells) };
}

async function compareVerdicts() {
  const folder = join(root, "tests/eval/suites");
  const recorded = {};
  for (const name of readdirSync(folder).filter((file) => file.endsWith(".yaml"))) {
    const [theirs, ours] = [
      await run("promptfoo", join(folder, name)),
      await run("fairlead", join(folder, name)),
    ];
    const only = (own, other, tool) =>
      own.verdicts.filter((line) => !other.verdicts.includes(line)).map((line) => `  ${tool}: ${line}`);
    const agree = theirs.verdicts.join("\n") === ours.verdicts.join("\n");
    console.log(
      `${name}: ${theirs.verdicts.length} cells, ${agree ? "the same verdicts and scores" : "DIFFERENT"}`,
    );
    for (const line of [...only(theirs, ours, "promptfoo"), ...only(ours, theirs, "fairlead ")])
      console.log(line);
    if (!agree) process.exitCode = 1;
    recorded[name] = theirs.verdicts;
  }
  if (values.record)
    writeFileSync(join(root, "tests/eval/verdicts.json"), `${JSON.stringify(recorded, null, 2)}\n`);
}

async function compareSpeed(type, expected) {
  const tests = Array.from({ length: CASES }, (_, number) => ({
    description: `case ${number}`,
    vars: { ticket: `Ticket ${number}: my invoice ${number * 7919} is wrong` },
    assert: [{ type, value: expected(number % 10 === 0 ? -1 : number) }],
  }));
  const text = JSON.stringify({
    prompts: ["Classify: {{ ticket }}"],
    providers: ["openai:chat:parrot"],
    tests,
  });
  const suite = join(scratch({ "suite.json": text }), "suite.json");
  const [theirs, ours] = [[], []];
  for (let round = 0; round < Number(values.rounds); round++) {
    // Without --no-write, promptfoo also stores each cell in its database, which we have no match for.
    theirs.push(await run("promptfoo", suite, ["--no-write"]));
    ours.push(await run("fairlead", suite));
    assert.deepEqual(ours.at(-1).verdicts, theirs.at(-1).verdicts);
    assert.equal(ours.at(-1).verdicts.filter((line) => line.includes("| pass")).length, CASES * 0.9);
  }
  const median = (runs) => runs.map(({ seconds }) => seconds).sort((a, b) => a - b)[runs.length >> 1];
  const ratio = median(theirs) / median(ours);
  console.log(
    `| \`${type}\` | ${median(theirs).toFixed(2)} s | ${median(ours).toFixed(2)} s | ${ratio.toFixed(1)} |`,
  );
  if (ratio < LEAST_RATIO) process.exitCode = 1;
}

const wants = (part) => positionals.length === 0 || positionals.includes(part);
console.log(
  `promptfoo ${manifest.version}, Node ${process.version}, ${cpus().length} × ${cpus()[0].model}\n`,
);
if (wants("verdicts")) await compareVerdicts();
if (wants("speed")) {
  console.log(`\n| ${CASES} cases | promptfoo | Fairlead | Times faster |\n|---|---|---|---|`);
  await compareSpeed("contains", (number) => `Ticket ${number}:`);
  await compareSpeed("regex", (number) => `Ticket ${number}\\b`);
  await compareSpeed("javascript", (number) => `output.includes("Ticket ${number}:")`);
}
await lab.close();
