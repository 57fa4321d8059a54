// Runs promptfoo beside `fairlead eval`, with only loopback in reach. docs/evaluation.md and
// docs/from-promptfoo.md have the results.

import assert from "node:assert/strict";
import { globSync, writeFileSync } from "node:fs";
import { cpus } from "node:os";
import { basename, join } from "node:path";
import { parseArgs } from "node:util";
import { startLab } from "../tests/eval/lab.mjs";
import { root, scratch } from "../tests/support/process.mjs";
import { compareCorpus } from "./eval/corpus.mjs";
import { findTools, only, readJson } from "./eval/tools.mjs";
import { isIsolated, runIsolated } from "./harness/isolation.mjs";

const USAGE = `Usage: node bench/eval.mjs --promptfoo FOLDER PART [NAME...]

FOLDER is where \`npm install promptfoo\` was run. NAME narrows a part to some of its suites or rows.

  verdicts [--record]     The suites in tests/eval. --record saves promptfoo's verdicts for the tests.
  speed [--rounds N]      The time that 1,000 cases take.
  corpus --suites FOLDER  The requests and verdicts of each FOLDER/*/promptfooconfig.yaml.
                          --saved FOLDER keeps promptfoo's runs for the next time.`;
const CASES = 1000;
const CONCURRENCY = "16";

const text = { type: "string" };
const options = {
  promptfoo: text,
  suites: text,
  saved: text,
  rounds: { ...text, default: "3" },
  record: { type: "boolean" },
};
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const [part, ...names] = positionals;
const tools = findTools(values.promptfoo ?? ".");
if (!tools || !["verdicts", "speed", "corpus"].includes(part)) {
  console.error(USAGE);
  process.exit(2);
}
if (!isIsolated) {
  runIsolated();
  console.error("promptfoo is run only where `unshare` can keep it off the network.");
  process.exit(2);
}

const lab = await startLab();
const isWanted = (name) => names.length === 0 || names.includes(name);

async function run(tool, suite, args = []) {
  const ran = await tools.run(tool, suite, { env: lab.env, args: ["-j", CONCURRENCY, ...args] });
  assert.ok(ran.verdicts, `${tool} wrote no result for ${suite}\n${ran.log}`);
  return ran;
}

async function compareVerdicts() {
  const recorded = {};
  for (const path of globSync(join(root, "tests/eval/{suites,programs}/*.yaml")).sort()) {
    const name = basename(path);
    if (!isWanted(name)) continue;
    const { verdicts: theirs } = await run("promptfoo", path);
    const { verdicts: ours } = await run(
      "fairlead",
      path,
      path.includes("/programs/") ? ["--allow-scripts"] : [],
    );
    const agree = theirs.join("\n") === ours.join("\n");
    console.log(`${name}: ${theirs.length} cells, ${agree ? "the same verdicts and scores" : "DIFFERENT"}`);
    for (const line of only(theirs, ours)) console.log(`  promptfoo: ${line}`);
    for (const line of only(ours, theirs)) console.log(`  fairlead:  ${line}`);
    if (!agree) process.exitCode = 1;
    recorded[name] = theirs;
  }
  if (!values.record) return;
  const file = join(root, "tests/eval/verdicts.json");
  writeFileSync(file, `${JSON.stringify({ ...readJson(file), ...recorded }, null, 2)}\n`);
}

const contains = (number) => ({ type: "contains", value: `Ticket ${number}:` });
const endpoint = {
  id: `${lab.url}/v1/chat/completions`,
  config: {
    method: "POST",
    body: { model: "parrot", messages: [{ role: "user", content: "{{ prompt }}" }] },
    transformResponse: "json.choices[0].message.content",
  },
};
const PROVIDER_PY = 'def call_api(prompt, options, context):\n    return {"output": prompt}\n';
/** Each row's assertion for a case's number, and what else it changes. */
const ROWS = {
  contains: { assertion: contains },
  http: { assertion: contains, provider: endpoint },
  regex: { assertion: (number) => ({ type: "regex", value: `Ticket ${number}\\b` }) },
  javascript: {
    assertion: (number) => ({
      type: "javascript",
      value: `const words = output.split(" ");\nfound = words[2];\nreturn found === "${number}:";`,
    }),
  },
  python: {
    assertion: (number) => ({ type: "python", value: `"Ticket ${number}:" in output` }),
    args: ["--allow-scripts"],
  },
  "python-provider": { assertion: contains, provider: "file://provider.py", args: ["--allow-scripts"] },
};

async function compareSpeed(name, { assertion, provider = "openai:chat:parrot", args }) {
  const tests = Array.from({ length: CASES }, (_, number) => ({
    description: `case ${number}`,
    vars: { ticket: `Ticket ${number}: my invoice ${number * 7919} is wrong` },
    assert: [assertion(number % 10 === 0 ? -1 : number)],
  }));
  const written = JSON.stringify({
    prompts: ["Classify: {{ ticket }}"],
    providers: [{ label: "app", ...(provider.id ? provider : { id: provider }) }],
    tests,
  });
  const suite = join(scratch({ "suite.json": written, "provider.py": PROVIDER_PY }), "suite.json");
  const [theirs, ours] = [[], []];
  for (let round = 0; round < Number(values.rounds); round++) {
    theirs.push(await run("promptfoo", suite));
    ours.push(await run("fairlead", suite, args));
    assert.deepEqual(ours.at(-1).verdicts, theirs.at(-1).verdicts);
    assert.equal(ours.at(-1).verdicts.filter((line) => line.includes("| pass")).length, CASES * 0.9);
  }
  const median = (runs, time) => runs.map((it) => it[time]).sort((a, b) => a - b)[runs.length >> 1];
  const columns = ["wall", "cpu"].map((time) => {
    const [slow, fast] = [median(theirs, time), median(ours, time)];
    return `${slow.toFixed(2)} s | ${fast.toFixed(2)} s | ${(slow / fast).toFixed(1)}`;
  });
  console.log(`| ${name} | ${columns.join(" | ")} |`);
}

console.log(`promptfoo ${tools.version}, Node ${process.version}, ${cpus().length} × ${cpus()[0].model}\n`);
if (part === "verdicts") await compareVerdicts();
if (part === "corpus")
  await compareCorpus(tools, values.suites, values.saved ?? scratch(), names.length > 0 ? names : undefined);
if (part === "speed") {
  console.log(
    `| ${CASES} cases | promptfoo | Fairlead | Ratio | promptfoo, CPU | Fairlead, CPU | Ratio |\n${"|---".repeat(7)}|`,
  );
  for (const [name, row] of Object.entries(ROWS)) if (isWanted(name)) await compareSpeed(name, row);
}
await lab.close();
