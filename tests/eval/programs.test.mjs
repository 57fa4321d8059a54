// A suite's own programs, files outside its project, workbooks and the cache, through the command line.

import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { strToU8, zipSync } from "fflate";
import { execute, root, scratch, writeFiles } from "../support/process.mjs";
import { startProvider } from "../support/provider.mjs";

const server = await startProvider();
after(() => server.close());

const fairlead = (cwd, ...args) =>
  execute(process.execPath, [join(root, "dist/cli.js"), "eval", "--json", ...args], {
    cwd,
    env: { PATH: process.env.PATH },
  });
const suiteFile = (suite) =>
  JSON.stringify({ prompts: ["{{ text }}"], providers: ["echo"], ...suite }, null, 1);
const project = (suite, files) => scratch({ "promptfooconfig.yaml": suiteFile(suite), ...files });
const texts = (...all) => all.map((text) => ({ vars: { text } }));

async function run(folder, ...args) {
  const { code, stdout, stderr } = await fairlead(folder, "--allow-scripts", ...args);
  assert.ok(code < 2, stderr);
  const result = JSON.parse(stdout);
  return {
    ...result,
    outputs: result.cells.map((cell) => (cell.status === "error" ? cell.reason : cell.output)),
  };
}

test("no program runs without --allow-scripts, not even for a dry run", async () => {
  const touch = 'require("node:fs").writeFileSync("ran", ""); module.exports = () => [{}];';
  const suite = { tests: "file://a.cjs", extensions: ["file://b.cjs"], providers: ["exec: touch ran"] };
  const folder = project(suite, { "a.cjs": touch, "b.cjs": touch });
  const [refused, planned] = await Promise.all([fairlead(folder), fairlead(folder, "--dry-run")]);
  assert.deepEqual([refused.code, planned.code], [2, 0]);
  assert.match(refused.stderr, /its own programs.*touch ran, a\.cjs, b\.cjs\n.*add --allow-scripts/);
  assert.ok(!existsSync(join(folder, "ran")));
});

test("providers may be JavaScript, TypeScript, warm Python or a command, and see .env", async () => {
  const providers = ["file://a.cjs", { id: "b.ts", config: { mark: "!" } }, "python:c.py", "exec: sh d.sh"];
  const folder = project(
    { providers, tests: texts("x", "y") },
    {
      ".env": "PLACE=Lima",
      "a.cjs": `setInterval(() => {}, 1000);
        module.exports = class { async callApi(prompt) { console.log("noise"); return { output: prompt + process.env.PLACE }; } };`,
      "b.ts": `import { Case } from "./words";
        export default class { constructor(private options: { config: { mark: string } }) {}
          callApi(prompt: string) { return { output: prompt + Case.Upper + this.options.config.mark }; } }`,
      "words.ts": 'export enum Case { Upper = "U" }',
      "c.py": `calls = []
async def call_api(prompt, options, context):
    print("noise")
    calls.append(context["vars"]["text"])
    return {"output": "".join(calls)}`,
      "d.sh": 'echo "$1 $PLACE"',
    },
  );
  assert.deepEqual((await run(folder, "-j", "1")).outputs, [
    "xLima",
    "xU!",
    "x",
    "x Lima",
    "yLima",
    "yU!",
    "xy",
    "y Lima",
  ]);
});

test("a program that fails, exits or hangs is an error of its cell alone", async () => {
  const code = `import os, time
def call_api(prompt, options, context):
    if prompt == "raise": raise ValueError("bad")
    if prompt == "exit": os._exit(3)
    if prompt == "hang": time.sleep(600)
    return {"error": "refused"} if prompt == "error" else {"output": "fine"}`;
  const tests = texts("raise", "exit", "error", "ok");
  const { outputs } = await run(project({ providers: ["file://a.py"], tests }, { "a.py": code }));
  assert.deepEqual(outputs, [
    "file://a.py failed: ValueError: bad",
    "Python exited with 3",
    "refused",
    "fine",
  ]);
  const hanging = { providers: ["file://a.py"], tests: texts("hang"), evaluateOptions: { timeoutMs: 200 } };
  assert.deepEqual((await run(project(hanging, { "a.py": code }))).outputs, ["it ran for more than 200 ms"]);
});

test("hooks change the suite and each test, and hear of the results", async () => {
  const hooks = `import { writeFileSync } from "node:fs";
    export function hook(name, context) {
      if (name === "beforeAll") context.suite.tests.push({ vars: { text: "added" } });
      if (name === "beforeEach") context.test.vars.text += "!";
      if (name === "beforeEach") context.test.assert.push({ type: "contains", value: "added" });
      if (name === "afterEach") context.result.namedScores.size = context.result.response.output.length;
      if (name === "afterAll") writeFileSync("done", context.results.map((it) => it.success).join());
    }`;
  const folder = project(
    { extensions: ["file://hooks.mjs:hook"], tests: texts("own") },
    { "hooks.mjs": hooks },
  );
  const { outputs, summaries } = await run(folder);
  assert.deepEqual([outputs, summaries[0].metrics], [["own!", "added!"], { size: 5 }]);
  assert.equal(readFileSync(join(folder, "done"), "utf8"), "false,true");
});

test("a syntax error in a pattern, a script or Python has its line before any call", async () => {
  const suite = `prompts: [a]
providers: [echo]
tests:
  - assert:
      - { type: regex, value: "(" }
      - { type: javascript, value: "output.includes(" }
      - { type: python, value: "output ==" }`;
  const { code, stderr } = await fairlead(scratch({ "promptfooconfig.yaml": suite }), "--allow-scripts");
  assert.equal(code, 2);
  assert.deepEqual(
    [...stderr.matchAll(/yaml:(\d+):.* has a syntax error/g)].map((it) => it[1]),
    ["5", "6", "7"],
  );
});

test("a program's answers are cached until its code changes, whatever the assertions do", async () => {
  const folder = project(
    { providers: ["file://app.py"], tests: [{ assert: [{ type: "python", value: "file://check.py" }] }] },
    {
      "app.py": "from words import WORD\ndef call_api(prompt, options, context): return {'output': WORD}",
      "words.py": "WORD = 'one'",
      "check.py": "def get_assert(output, context): return False",
    },
  );
  const seen = async (files, ...args) => {
    const [{ output, status, cached }] = (await run(writeFiles(folder, files), ...args)).cells;
    return [output, status, cached];
  };
  assert.deepEqual(await seen({}), ["one", "fail", undefined]);
  assert.deepEqual(await seen({ "check.py": "def get_assert(output, context): return 1" }), [
    "one",
    "pass",
    true,
  ]);
  assert.deepEqual(await seen({}, "--no-cache"), ["one", "pass", undefined]);
  assert.deepEqual(await seen({ "words.py": "WORD = 'three'" }), ["three", "pass", undefined]);
});

test("an endpoint's response is transformed in the sandbox, and its redirect is not followed", async () => {
  server.play(
    { raw: '{"reply": " hi ", "used": 7}' },
    { status: 307, raw: "", headers: { location: "/other" } },
  );
  const transformResponse =
    "(json) => ({ output: json.reply.trim(), tokenUsage: { prompt: 1, completion: json.used } })";
  const config = {
    method: "PATCH",
    body: {},
    transformRequest: "({ q: prompt + vars.text })",
    transformResponse,
  };
  const folder = project({ providers: [{ id: `${server.url}/chat`, config }], tests: texts("a", "b") });
  const [first, second] = JSON.parse((await fairlead(folder, "-j", "1")).stdout).cells;
  assert.deepEqual([first.output, first.outputTokens], ["hi", 7]);
  assert.match(second.reason, /status 307.*redirects to \/other/);
  assert.deepEqual(
    server.requests.map((it) => `${it.method} ${it.text}`),
    ['PATCH {"q":"aa"}', 'PATCH {"q":"bb"}'],
  );
});

test("a file outside the project is read only once it is allowed", async () => {
  const outer = scratch({
    "private/notes.txt": "mine",
    "app/promptfooconfig.yaml": suiteFile({ tests: texts("file://../private/notes.txt") }),
  });
  const refused = await fairlead(join(outer, "app"));
  assert.deepEqual([refused.code, refused.stdout], [2, ""]);
  assert.match(refused.stderr, /outside the project; to allow it, add --allow-file .*notes\.txt/);
  const allowed = [
    fairlead(join(outer, "app"), "--allow-file", "../private"),
    fairlead(outer, "-c", "app/promptfooconfig.yaml"),
  ];
  for (const { stdout } of await Promise.all(allowed))
    assert.equal(JSON.parse(stdout).cells[0].output, "mine");
});

function workbook(sheets) {
  const main = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"';
  const related = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
  const cell = (value, at) =>
    typeof value === "string"
      ? `<c r="${at}" t="inlineStr"><is><t>${value}</t></is></c>`
      : `<c r="${at}"><v>${value}</v></c>`;
  const row = (cells, y) =>
    `<row r="${y + 1}">${cells.map((it, x) => cell(it, `${"ABC"[x]}${y + 1}`)).join("")}</row>`;
  const names = Object.keys(sheets);
  const files = {
    "xl/workbook.xml": `<workbook ${main} xmlns:r="${related}"><sheets>${names.map((name) => `<sheet name="${name}" r:id="${name}"/>`).join("")}</sheets></workbook>`,
    "xl/_rels/workbook.xml.rels": `<Relationships>${names.map((name) => `<Relationship Id="${name}" Type="${related}/worksheet" Target="worksheets/${name}.xml"/>`).join("")}</Relationships>`,
  };
  for (const name of names) {
    files[`xl/worksheets/${name}.xml`] =
      `<worksheet ${main}><sheetData>${sheets[name].map(row).join("")}</sheetData></worksheet>`;
  }
  return zipSync(Object.fromEntries(Object.entries(files).map(([path, xml]) => [path, strToU8(xml)])));
}

test("cases come from a workbook's sheets, as a spreadsheet shows them", async () => {
  const bytes = workbook({
    First: [["March"], ["Text", "__expected"], ["007", "007"], [0.1 + 0.2, "0.3"], [12345678901234567891n]],
    Second: [["text"], ["other"]],
  });
  const folder = project(
    { tests: ["cases.xlsx", "file://cases.xlsx#Second"] },
    { "cases.xlsx": bytes, "bad.xlsx": "text" },
  );
  const { outputs, success } = await run(folder);
  assert.deepEqual([outputs, success], [["007", "0.3", "12345678901234567891", "other"], true]);
  assert.match(
    (await fairlead(folder, "-t", "cases.xlsx#Third")).stderr,
    /no sheet `Third`; it has First, Second/,
  );
  assert.match((await fairlead(folder, "-t", "bad.xlsx")).stderr, /bad\.xlsx: this is not a workbook/);
});
