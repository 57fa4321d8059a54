// A real model in the page. `make test-model` fetches it and runs this; `make test` does not.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { root } from "../support/process.mjs";
import {
  button,
  column,
  evaluated,
  exported,
  field,
  goTo,
  inConnections,
  pick,
  runSuite,
  sees,
  startBlank,
  startWorkbench,
  write,
} from "./workbench.mjs";

const { visit } = await startWorkbench();

test("a GGUF file answers in the playground, and answers and grades a suite, after a reload", async (t) => {
  const page = await visit(t);
  page.setDefaultTimeout(300_000);
  await inConnections(page, async (dialog) => {
    await pick(page, () => button(dialog, "From disk").click(), join(root, "target/test-model/smollm2.gguf"));
    await sees(dialog, "Ready, 145 MB");
  });
  await page.reload();

  await startBlank(page, "Write a very long story.", "browser/smollm2");
  await field(page, "Temperature").fill("0");
  await button(page, "Run").click();
  await sees(column(page, 1), "streaming");
  await button(page, "Stop").click();
  await sees(column(page, 1), "cancelled");

  await write(page, "Message 1", "What is the capital of France?");
  await field(page, "Output type").selectOption("object");
  await write(
    page,
    "Output schema",
    '{ "type": "object", "properties": { "city": { "enum": ["Rome", "Paris"] } }, "required": ["city"], "additionalProperties": false }',
  );
  await button(page, "Run").click();
  await sees(column(page, 1), "completed");
  assert.deepEqual(JSON.parse(await column(page, 1).locator("pre").first().innerText()), { city: "Paris" });
  await sees(column(page, 1), /\d+ in, \d+ out · \$0\.00/);

  await goTo(page, "Evaluate");
  await evaluated(page);
  const suite = `prompts: ["What is the capital of {{ country }}?"]
providers: [{ id: browser/smollm2, config: { temperature: 0, max_tokens: 16 } }]
tests:
  - { vars: { country: France }, assert: [{ type: icontains, value: Paris }] }
  - { vars: { country: Italy }, assert: [{ type: icontains, value: Paris }] }
  - { vars: { country: Japan }, assert: [{ type: llm-rubric, value: It names a city. }] }`;
  await write(page, "suite.yaml", suite);
  await page.getByRole("combobox", { name: "Grader" }).fill("browser/smollm2");
  await page.keyboard.press("Tab");
  await field(page, "Cap, in USD").fill("0.01");
  await runSuite(page);
  const [right, wrong, graded] = JSON.parse(await exported(page, "JSON")).cells;
  assert.deepEqual([right.status, wrong.status], ["pass", "fail"]);
  assert.match(wrong.output, /Rome/);
  // A model this small is no judge, so only that it gave a verdict is asserted.
  assert.match(graded.status, /^(pass|fail)$/, graded.reason);
  t.diagnostic(`The grader said ${graded.status}: ${graded.reason}`);
});
