import assert from "node:assert/strict";
import { after, test } from "node:test";
import { createEngine } from "fairlead";
import { compareRuns, exportResult, readResult, SuiteError, summarize } from "fairlead/eval";
import { launchChromium } from "../support/chromium.mjs";
import { startProvider } from "../support/provider.mjs";

const provider = await startProvider();
after(() => provider.close());

const cases = (count) => Array.from({ length: count }, (_, n) => ({ vars: { n } }));
const catalog = (more) => ({
  vendors: { lab: provider.vendor("openai-chat", { apiKeyEnv: "LAB_KEY" }) },
  models: { small: { offerings: [{ vendor: "lab", apiName: "small", price: { input: 0, output: 1000 } }] } },
  ...more,
});
const suite = (count) => ({
  prompts: ["{{ n }}"],
  providers: [{ id: "small", config: { max_tokens: 10 } }],
  tests: cases(count),
});

test("an evaluation uses the engine's keys, hooks and budgets", async () => {
  provider.play({ text: "ok", usage: { input: 1, output: 10 } });
  const saved = [];
  const engine = await createEngine({
    catalog: catalog({ budgets: { team: { ceilingUsd: 0.035 } }, defaults: { budget: "team" } }),
    env: { LAB_KEY: "key-of-the-lab" },
    store: { insert() {}, update: (record) => saved.push(record) },
    logger() {},
  });
  await engine.chat({ model: "small", maxTokens: 10, messages: [{ role: "user", content: "hi" }] });
  const result = await engine.evaluate({ suite: suite(3), concurrency: 1, maxCostUsd: 1 });
  assert.deepEqual(
    result.cells.map((cell) => cell.status),
    ["pass", "pass", "error"],
  );
  assert.match(result.cells[2].reason, /budget `team`/);
  assert.equal((await engine.budget("team")).spentUsd, 0.03);
  assert.equal(provider.requests.at(-1).headers.authorization, "Bearer key-of-the-lab");
  assert.equal(saved.length, 4);
});

test("a driver is given the suite's schema, and as a grader the verdict's", async () => {
  const schemas = [];
  function own({ schema }) {
    schemas.push(schema);
    return { text: '{"reason":"It does","pass":true,"score":1}', stopReason: "end_turn" };
  }
  const engine = await createEngine({ catalog: { vendors: { own: { driver: "own" } } }, drivers: { own } });
  const schema = { type: "object", required: ["reason"] };
  const config = { response_format: { type: "json_schema", json_schema: { name: "answer", schema } } };
  const { cells } = await engine.evaluate({
    suite: {
      prompts: ["Why?"],
      providers: [{ id: "own/small", config }],
      tests: [{ assert: [{ type: "llm-rubric", value: "It gives a reason." }] }],
    },
    grader: "own/small",
  });
  assert.equal(cells[0].status, "pass", cells[0].reason);
  assert.deepEqual(
    schemas.map((given) => given?.required),
    [["reason"], ["reason", "pass", "score"]],
  );
});

test("an abort closes the connections, and the result keeps what had finished", async () => {
  provider.play({ text: "ok" }, { text: "late", delayMs: 60_000 });
  const [engine, stop] = [await createEngine({ catalog: catalog(), logger() {} }), new AbortController()];
  const running = engine.evaluate({ suite: suite(5), concurrency: 1, signal: stop.signal });
  const second = await provider.received(2);
  stop.abort();
  const result = await running;
  assert.deepEqual(
    [result.status, result.success, result.totals.passed, result.totals.skipped],
    ["cancelled", false, 1, 4],
  );
  assert.equal((await second.closed).early, true);
  assert.equal(provider.requests.length, 2);
});

test("10,000 cells arrive once each, in few batches, while timers still fire", async () => {
  const [engine, batches] = [await createEngine(), []];
  let ticks = 0;
  const timer = setInterval(() => ticks++, 1);
  const large = { prompts: ["a {{ n }}", "b {{ n }}"], providers: ["echo"], tests: cases(5000) };
  const result = await engine.evaluate({
    suite: large,
    onStart: () => (ticks = 0),
    onCells: (cells) => batches.push(cells),
  });
  clearInterval(timer);
  assert.deepEqual(batches.flat(), result.cells);
  assert.ok(batches.length < 1000 && ticks > 0, `${batches.length} batches, ${ticks} ticks`);
  assert.deepEqual(await summarize(result.cells, 2), result.summaries);
});

test("a callback that throws stops the run and rejects", async () => {
  provider.play({ text: "ok" });
  const engine = await createEngine({ catalog: catalog() });
  const onStart = () => assert.fail("mine");
  await assert.rejects(engine.evaluate({ suite: suite(3), onStart }), /mine/);
  assert.equal(provider.requests.length, 0);
});

test("a bad suite or option rejects with its problems", async () => {
  const engine = await createEngine();
  const text = "prompts: [a]\nproviders: [echo]\ntests:\n  - assert:\n      - type: ruby\n";
  await assert.rejects(engine.evaluate({ suite: text, name: "s.yaml" }), (error) => {
    assert.ok(error instanceof SuiteError);
    assert.equal(error.message, "s.yaml:5: tests[0].assert[0].type: the assertion `ruby` is not supported");
    return true;
  });
  await assert.rejects(engine.evaluate({ suite: text, concurency: 2 }), /did you mean `concurrency`/);
  await assert.rejects(engine.evaluate({ suite: text, baseline: {} }), /not a run/);
});

test("a run survives export, and shows its regressions against another", async () => {
  const engine = await createEngine();
  const tests = ["a", "b"].map((word) => ({ vars: { word }, assert: [{ type: "contains", value: "a" }] }));
  const run = (prompt, more) =>
    engine.evaluate({ suite: { prompts: [prompt], providers: ["echo"], tests }, ...more });
  const before = await run("a {{ word }}");
  const baseline = await readResult(await exportResult(before, "json"));
  assert.deepEqual(baseline, before);
  const later = await run("{{ word }}", { baseline });
  const place = { case: 1, column: 0, earlierCase: 1, earlierColumn: 0 };
  assert.deepEqual(later.comparison.regressions, [{ ...place, before: 1, after: 0 }]);
  assert.deepEqual((await compareRuns(later, before)).fixes, [{ ...place, before: 0, after: 1 }]);
});

test("in a browser, the HTML and XML show markup as text, and the report filters", async (t) => {
  const text = `</pre></td><img src=x onerror="document.title='ran'"><script>document.title='ran'</script>]]> & \u0001`;
  const tests = [
    { description: text, vars: { text }, assert: [{ type: "equals", value: `<b>${text}`, metric: text }] },
    { vars: { text: "fine" } },
  ];
  const written = {
    description: text,
    prompts: [{ raw: "{{ text }}", label: text }],
    providers: [{ id: "echo", label: text }],
    tests,
  };
  const result = await (await createEngine()).evaluate({ suite: written });
  const shown = text.replace("\u0001", "\\u{1}");
  const browser = await launchChromium();
  t.after(() => browser.close());
  const page = await browser.newPage();
  await page.setContent(await exportResult(result, "html"));
  assert.equal(await page.title(), shown);
  assert.equal(await page.locator("img, main script").count(), 0);
  assert.equal(await page.locator(".output").first().textContent(), shown);
  await page.getByText("failing").click();
  assert.equal(await page.locator(".cases tbody tr:visible").count(), 1);
  await page.getByRole("searchbox").fill("nowhere");
  assert.ok(await page.getByText("No case matches.").isVisible());

  const read = (xml) => {
    const document = new DOMParser().parseFromString(xml, "application/xml");
    return [
      document.querySelector("parsererror")?.textContent,
      document.querySelector("failure").textContent,
    ];
  };
  const [fault, failure] = await (await browser.newPage()).evaluate(
    read,
    await exportResult(result, "junit"),
  );
  assert.equal(fault, undefined);
  assert.ok(failure.endsWith(shown));
});
