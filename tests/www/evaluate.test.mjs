import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { eventually } from "../support/gateway.mjs";
import { execute, root, scratch } from "../support/process.mjs";
import { startProvider } from "../support/provider.mjs";
import {
  addFiles,
  assertNoMarkupRan,
  button,
  choose,
  chromiumOnly,
  drop,
  editor,
  evaluated,
  exported,
  field,
  inConnections,
  MARKUP,
  optionsOf,
  pick,
  runSuite,
  sees,
  startWorkbench,
  write,
} from "./workbench.mjs";

const { gateway, visit } = await startWorkbench();

async function openExample(t) {
  const page = await visit(t, "evaluate");
  await evaluated(page);
  return page;
}

const rowCount = async (page) => Number(await page.getByRole("grid").getAttribute("aria-rowcount")) - 1;
const verdictsOf = ({ cells }) => cells.map(({ status, score, output }) => [status, score, output]);

async function verdictsOnCommandLine(suite) {
  const cwd = scratch();
  await execute(process.execPath, [join(root, "dist/cli.js"), "eval", "-c", suite, "-o", "out.json"], {
    cwd,
  });
  return verdictsOf(JSON.parse(readFileSync(join(cwd, "out.json"), "utf8")));
}

const openFolder = (page, folder) => pick(page, () => button(page, "Open folder").click(), folder);

test("runs the example, filters it, opens a cell, compares two columns and plots them", async (t) => {
  const page = await openExample(t);
  await sees(page, "Run completed: 38 passed, 10 failed, 0 errors");
  await page.getByRole("radio", { name: "Failures" }).click();
  assert.equal(await rowCount(page), 6);
  await page.getByRole("radio", { name: "Disagreements" }).click();
  assert.equal(await rowCount(page), 5);
  await field(page, "Search cases and outputs").fill("PASSWORD");
  await sees(page, "1 of 16 cases");
  await page.locator("[data-status=fail]").click();
  await sees(page.getByRole("dialog", { name: "Case 3 · scripted/small" }), '{"team":"technical"}');
  await page.keyboard.press("Escape");

  await page.getByRole("tab", { name: "Compare" }).click();
  await field(page, "Candidate").selectOption("scripted/small");
  await sees(page, "Regressions (5)");
  await sees(page, "could be chance");
  await page.getByRole("tab", { name: "Cost and latency" }).click();
  for (const name of ["Pass rate against cost", "Pass rate against latency"]) {
    await eventually(async () => {
      const dots = page.getByRole("img", { name }).locator("circle");
      const [large, medium, small] = await dots.evaluateAll((all) =>
        all.map((dot) => [dot.cx.baseVal.value, dot.cy.baseVal.value]),
      );
      assert.ok(large[0] > medium[0] && medium[0] > small[0] && large[1] < medium[1] && medium[1] < small[1]);
    });
  }
});

test("keeps the suite and its runs across a reload, and compares two runs", async (t) => {
  const page = await openExample(t);
  const suite = (prompt) => `prompts: [{ label: greet, raw: "${prompt}" }]
providers: [echo]
tests:
  - { vars: { name: Ada }, assert: [{ type: contains, value: Hello }] }
  - { vars: { name: Bo }, assert: [{ type: contains, value: Goodbye }] }
  - { vars: { name: Cy }, assert: [{ type: contains, value: Cy }] }`;
  for (const prompt of ["Hello {{name}}", "Goodbye {{name}}"]) {
    await write(page, "suite.yaml", suite(prompt));
    await runSuite(page);
  }
  await page.reload();
  await evaluated(page);
  assert.equal(await field(page, "Saved runs").locator("option").count(), 3);
  await sees(page.getByRole("textbox", { name: "suite.yaml" }), "Goodbye {{name}}");
  await page.getByRole("tab", { name: "Compare" }).click();
  await sees(page, "Regressions (1)");
  const [regression, fix] = await page.getByRole("article").allInnerTexts();
  assert.match(regression, /pass[\s\S]*Hello Ada[\s\S]*fail[\s\S]*Goodbye Ada/);
  assert.match(fix, /fail[\s\S]*Hello Bo[\s\S]*pass[\s\S]*Goodbye Bo/);

  const json = await exported(page, "JSON");
  await button(page, "Delete this run").click();
  await button(page, "Delete").click();
  await eventually(async () => assert.equal(await field(page, "Saved runs").locator("option").count(), 2));
  const chooser = page.waitForEvent("filechooser");
  await button(page, "Import a run").click();
  await (await chooser).setFiles({
    name: "run.json",
    mimeType: "application/json",
    buffer: Buffer.from(json),
  });
  await eventually(async () => assert.equal(await field(page, "Saved runs").locator("option").count(), 3));
  assert.equal(await exported(page, "JSON"), json);
});

test("keeps finished cells when a run is stopped, or cut short by a reload", async (t) => {
  const page = await openExample(t);
  await write(page, "suite.yaml", "prompts: [hi]\nproviders: [echo, scripted/hang]\ntests: [{}]");
  const firstCell = () => page.getByRole("gridcell", { name: /pass.*hi/ }).waitFor();
  await runSuite(page, async () => {
    await sees(page, "1 of 2");
    await button(page, "Stop").click();
  });
  await sees(page, "Run stopped: 1 passed, 0 failed, 0 errors");
  await button(page, "Run").click();
  await sees(page, "1 of 2");
  await page.reload();
  await sees(page, "reloaded before this run ended");
  await firstCell();
  assert.match(await exported(page, "CSV"), /hi/);
});

test("gives the same verdicts as the command line, for a folder of files", chromiumOnly, async (t) => {
  const folder = scratch({
    "promptfooconfig.yaml": `prompts: ["file://prompts/*.txt"]
providers: [echo, scripted/echo, scripted/refusal]
tests:
  - file://data/cases.csv
  - vars: { word: [alpha, "007"] }
    assert:
      - { type: regex, value: "(?<=Say )[a-z]+" }
      - { type: javascript, value: "file://checks/short.js" }
  - vars: { word: '{"a":1}' }
    threshold: 0.6
    assert:
      - { type: contains-json, value: { required: [a] }, weight: 2 }
      - { type: starts-with, value: Say }
  - vars: { word: x }
    assert: [{ type: not-is-refusal }, { type: javascript, value: "output.length / 100" }]
  - vars: { word: x }
    assert: [{ type: javascript, value: "JSON.parse(output).missing" }]`,
    "backup.yaml": "prompts: [old]\nproviders: [echo]",
    "prompts/say.txt": "Say {{word}}",
    "prompts/bare.txt": "{{word}}",
    "checks/short.js": "module.exports = (output, { vars }) => output.length < vars.word.length + 5;",
    "data/cases.csv": "\ufeffword;__expected\r\n007;007\r\nÉté;icontains: éTÉ\r\n",
  });
  const expected = await verdictsOnCommandLine(join(folder, "promptfooconfig.yaml"));
  assert.equal(expected.length, 42);
  assert.ok(["pass", "fail"].every((wanted) => expected.some(([status]) => status === wanted)));

  const page = await openExample(t);
  await openFolder(page, folder);
  await sees(page, "42 cells");
  await runSuite(page);
  assert.deepEqual(verdictsOf(JSON.parse(await exported(page, "JSON"))), expected);
});

test(
  "gives the same verdicts as the command line, for the shared suites that need no server",
  chromiumOnly,
  async (t) => {
    const folder = join(root, "tests/eval/suites");
    const page = await openExample(t);
    await openFolder(page, folder);
    await page.getByRole("tab", { name: "01-text.yaml", selected: true }).waitFor();
    for (const name of ["02-json.yaml", "03-weights.yaml", "06-case-files.yaml", "08-javascript.yaml"]) {
      await page.getByRole("tab", { name }).click();
      await choose(page, button(page, "Suite actions"), "Use this file as the suite");
      const [expected] = await Promise.all([verdictsOnCommandLine(join(folder, name)), runSuite(page)]);
      assert.deepEqual(verdictsOf(JSON.parse(await exported(page, "JSON"))), expected, name);
    }
  },
);

test("takes a dropped CSV as the cases, and keeps its text as text everywhere", chromiumOnly, async (t) => {
  const page = await openExample(t);
  await write(page, "suite.yaml", 'prompts: ["{{text}}"]\nproviders: [echo]\ntests: [{}]');
  const csv = `text,__expected\n"${MARKUP.replaceAll('"', '""')}",other\n=1+1,=1+1\n007,007\n`;
  const path = join(scratch({ "mine.csv": csv }), "mine.csv");
  await drop(page, [path], { x: 200, y: 130 });
  await sees(page, "3 cases, 1 column");
  await runSuite(page);
  await sees(page, "Run completed: 2 passed, 1 failed");
  await page.getByRole("gridcell").first().click();
  await sees(page.getByRole("dialog"), MARKUP);
  await assertNoMarkupRan(page);
  await page.keyboard.press("Escape");
  assert.doesNotMatch(await exported(page, "CSV"), /(^|,)"?=1\+1/m);
  for (const format of ["HTML report", "JUnit XML"])
    assert.ok(!(await exported(page, format)).includes("<img"));

  await page.getByRole("tab", { name: "suite.yaml" }).click();
  assert.doesNotMatch(await editor(page, "suite.yaml").innerText(), /007/, "the drop was pasted as well");
  await button(page, "Undo").click();
  await sees(page, "1 case, 1 column");
});

test("points at the line of a problem, and does not run", async (t) => {
  const page = await openExample(t);
  await write(
    page,
    "suite.yaml",
    "prompts: [hi]\nproviders: [echo]\ntests:\n  - assert:\n      - type: python",
  );
  await sees(page.getByRole("alert"), /suite\.yaml:5/);
  assert.match((await page.locator(".cm-lintRange-error").allInnerTexts()).join(""), /python/);
  assert.ok(await button(page, "Run").isDisabled());
  await write(page, "suite.yaml", "prompts: [hi]\nproviders: [echo]\ntests: [{}]");
  await field(page, "Repeats").fill("-1.5");
  await sees(page.getByRole("alert"), /repeat/);
  await field(page, "Repeats").fill("3");
  await runSuite(page);
  await sees(page.getByRole("gridcell"), "3/3 passed");
});

test("evaluates through a gateway", async (t) => {
  const page = await openExample(t);
  await inConnections(page, async (dialog) => {
    await field(dialog, "Client key").fill(gateway.key);
    await button(dialog, "Connect").click();
    await sees(dialog, "Connected.");
  });
  await field(page, "Calls go").selectOption("gateway");
  await write(
    page,
    "suite.yaml",
    "prompts: [hi]\nproviders: [steady]\ntests: [{ assert: [{ type: contains, value: hi }] }]",
  );
  await runSuite(page);
  await sees(page, "Run completed: 1 passed");
  await eventually(async () => assert.equal((await gateway.admin("/runs?model=steady")).data.length, 1));
});

test("draws only the cells in view of 10,000, and reaches the last from the keyboard", async (t) => {
  const page = await openExample(t);
  const prompts = Array.from({ length: 20 }, (_, index) => `{{n}} of column ${index + 1}`);
  await addFiles(page, {
    "large.json": JSON.stringify({ prompts, providers: ["echo"], tests: "file://numbers.csv" }),
    "numbers.csv": `n\n${Array.from({ length: 500 }, (_, index) => index + 1).join("\n")}`,
  });
  await runSuite(page);
  await sees(page, "Run completed: 10000 passed");
  await page.getByRole("grid").press("ControlOrMeta+End");
  await eventually(async () => {
    const { x, y } = await page.getByRole("gridcell", { name: "500 of column 20" }).boundingBox();
    assert.ok(x < 1440 && y < 900);
  });
  assert.ok((await page.getByRole("gridcell").count()) < 150);
  await page.keyboard.press("Enter");
  await sees(page.getByRole("dialog", { name: /^Case 500/ }), "500 of column 20");
});

test("marks a template, a pattern and a script that cannot compile, before any call", async (t) => {
  const page = await openExample(t);
  const mistakes = {
    1: 'prompts: ["{{ ticket }"]\nproviders: [echo]\ntests: [{}]',
    4: 'prompts: [hi]\nproviders: [echo]\ntests:\n  - assert: [{ type: regex, value: "(a" }]',
    5: 'prompts: [hi]\nproviders: [echo]\ntests:\n  - assert:\n      - { type: javascript, value: "output ===" }',
  };
  for (const [line, suite] of Object.entries(mistakes)) {
    await write(page, "suite.yaml", suite);
    await sees(page.getByRole("alert"), `suite.yaml:${line}`);
    assert.ok(await button(page, "Run").isDisabled());
  }
});

test("shows no cell that a reload would lose, however slow the page", chromiumOnly, async (t) => {
  const page = await openExample(t);
  await addFiles(page, {
    "large.yaml": 'prompts: ["{{n}}"]\nproviders: [{ id: echo, delay: 5 }]\ntests: file://numbers.csv',
    "numbers.csv": `n\n${Array.from({ length: 9000 }, (_, index) => index).join("\n")}`,
  });
  await sees(page, "9,000 cells");
  const session = await page.context().newCDPSession(page);
  await session.send("Emulation.setCPUThrottlingRate", { rate: 6 });
  await button(page, "Run").click();
  const shown = await page.waitForFunction(() => {
    const passed = Number(document.querySelector(".pane-head dd")?.textContent.replace(",", ""));
    return passed > 300 && passed;
  });
  const seen = await shown.jsonValue();
  await page.reload({ waitUntil: "commit" });
  await session.send("Emulation.setCPUThrottlingRate", { rate: 1 });
  await evaluated(page);
  assert.ok(JSON.parse(await exported(page, "JSON")).totals.passed >= seen);
});

test("compares a rerun with the last whole run of its suite, with rates for repeats", async (t) => {
  const page = await openExample(t);
  const suite = (word, second) => `description: Mine
prompts: [{ label: say, raw: ${word} }]
providers: [echo, ${second}]
tests: [{ assert: [{ type: javascript, value: "output.includes('right')" }] }]`;
  await field(page, "Repeats").fill("2");
  await write(page, "suite.yaml", suite("right", "scripted/echo"));
  await runSuite(page);
  await page.getByRole("tab", { name: "Compare" }).click();
  assert.ok(await page.getByRole("radio", { name: "Two columns" }).isChecked(), "the example is no baseline");
  const whole = await field(page, "Saved runs").inputValue();

  await write(page, "suite.yaml", suite("right", "scripted/hang"));
  await runSuite(page, async () => {
    await sees(page, "2 of 4");
    await button(page, "Stop").click();
  });
  assert.match((await optionsOf(page, "Saved runs"))[0], /^stopped/);
  assert.match(await exported(page, "JUnit XML"), /tests="4"[^>]*skipped="2"/);

  await write(page, "suite.yaml", suite("wrong", "scripted/echo"));
  await runSuite(page);
  assert.equal(await field(page, "Baseline").inputValue(), whole);
  assert.match(await page.getByRole("article").first().innerText(), /2\/2 passed[\s\S]*0\/2 passed/);
  await page.getByRole("tab", { name: "Grid" }).click();
  await page.locator("[data-status=fail]").first().click();
  await sees(page.getByRole("dialog"), "output.includes('right')");
});

test("tells long column names apart, and rounds as the report does", async (t) => {
  const page = await openExample(t);
  const stem = "a-very-long-name-that-both-of-the-columns-begin-with-and-that-does-not-fit-on-two-lines";
  const providers = ["one", "two"].map((end) => ({ id: "echo", label: `${stem}-${end}` }));
  const tests = Array.from({ length: 16 }, (_, n) => ({
    vars: { n },
    assert: [{ type: "equals", value: "0" }],
  }));
  await write(page, "suite.yaml", JSON.stringify({ prompts: ["{{ n }}"], providers, tests }));
  await runSuite(page);
  const heads = await page.locator(".column-name").allInnerTexts();
  assert.deepEqual(heads, ["…not-fit-on-two-lines-one", "…not-fit-on-two-lines-two"]);
  const rate = await page.locator(".grid-head strong").first().innerText();
  assert.ok((await exported(page, "HTML report")).includes(rate), rate);
});

test("reuses answers when only an assertion has changed, unless told not to", async (t) => {
  const page = await openExample(t);
  const provider = await startProvider({ text: "Paris", headers: { "access-control-allow-headers": "*" } });
  t.after(() => provider.close());
  const calls = () => provider.requests.filter(({ method }) => method === "POST").length;
  const suite = (value) => `prompts: [hi]
providers: [{ id: "openai:chat:any", config: { apiBaseUrl: "${provider.url}/v1" } }]
tests: [{ assert: [{ type: contains, value: ${value} }] }]`;
  await write(page, "suite.yaml", suite("Rome"));
  await runSuite(page);
  await write(page, "suite.yaml", suite("Paris"));
  await runSuite(page);
  await page.getByRole("gridcell", { name: /pass cached/ }).waitFor();
  assert.equal(calls(), 1);
  await page.getByRole("checkbox", { name: /^Reuse answers/ }).uncheck();
  await runSuite(page);
  assert.equal(calls(), 2);
});

test("calls an application through the http provider", async (t) => {
  const page = await openExample(t);
  const app = await startProvider({
    raw: '{"answer":"Paris"}',
    headers: { "access-control-allow-headers": "*" },
  });
  t.after(() => app.close());
  const config = {
    url: `${app.url}/ask`,
    method: "POST",
    body: { question: "{{ prompt }}" },
    transformResponse: "json.answer",
  };
  const tests = [{ assert: [{ type: "equals", value: "Paris" }] }];
  await write(
    page,
    "suite.yaml",
    JSON.stringify({ prompts: ["Where?"], providers: [{ id: "http", config }], tests }),
  );
  await runSuite(page);
  await sees(page, "Run completed: 1 passed");
  assert.deepEqual(app.requests.at(-1).body, { question: "Where?" });
});
