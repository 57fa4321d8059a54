import assert from "node:assert/strict";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname, join } from "node:path";
import { after, test } from "node:test";
import { loadCatalog } from "fairlead/node";
import { eventually, startGateway } from "../support/gateway.mjs";
import { output, root, scratch } from "../support/process.mjs";
import { startProvider } from "../support/provider.mjs";
import {
  assertNoMarkupRan,
  button,
  choose,
  column,
  evaluated,
  everythingStored,
  exported,
  field,
  goTo,
  inConnections,
  MARKUP,
  pickModel,
  runSuite,
  sees,
  startBlank,
  startWorkbench,
  write,
} from "./workbench.mjs";

const { gateway, visit } = await startWorkbench();
const provider = await startProvider();
after(() => provider.close());

const KEY = "sk-typed-into-the-page";
const posts = () => provider.requests.filter(({ method }) => method === "POST");
const answerWith = (step) =>
  provider.play(({ method }) =>
    method === "OPTIONS"
      ? { raw: "", headers: { "access-control-allow-headers": "*, authorization" } }
      : step,
  );
const run = (page) => page.keyboard.press("ControlOrMeta+Enter");

const connectLab = (page) =>
  inConnections(page, async (dialog) => {
    await field(dialog, "Name").fill("lab");
    await field(dialog, "Base URL").fill(`${provider.url}/v1/`);
    await button(dialog, "Add").click();
    await field(dialog, "lab key").fill(` ${KEY} `);
  });

test("opens on a labelled example that fails over, repairs and asks again, with no key", async (t) => {
  const page = await visit(t);
  await sees(page, "Scripted models.");
  for (const number of [1, 2, 3]) {
    await sees(column(page, number), "completed");
    const value = JSON.parse(await column(page, number).locator("pre").first().innerText());
    assert.deepEqual([value.team, value.urgent], ["billing", true]);
  }
  const attempts = (number) => column(page, number).getByRole("listitem").allInnerTexts();
  const [outage, answer] = await attempts(2);
  assert.match(outage, /scripted\/down\s+503 unavailable/);
  assert.match(answer, /scripted\/medium\s+answered[\s\S]*\d+ in, \d+ out · \$0\.000/);
  await sees(column(page, 2), /Repaired.*Python literals/);
  await sees(column(page, 3), "Reply 1 was not valid");
  assert.deepEqual(
    (await attempts(3)).map((text) => /not valid/.test(text)),
    [true, false],
  );
});

test("renders while typing, marks an error in place and offers the missing variable", async (t) => {
  const page = await visit(t);
  await write(page, "Message 2", "Hello\n😀 {{ reader }}!");
  await sees(page, "Line 2: reader is undefined");
  assert.equal(await page.locator(".cm-lintRange-error").innerText(), "reader");
  await button(page, "Add reader").click();
  await write(page, "Value of reader", "Zoë");
  await sees(page.locator(".messages"), "😀 Zoë!");
  await sees(column(page, 1), "edited since");

  await write(page, "Value of teams", "[1,");
  await page.locator(".side [role=alert]").waitFor();
  assert.ok(await button(page, "Run").isDisabled());
});

test("streams from an endpoint as text, stops on request and keeps the key in memory only", async (t) => {
  const page = await visit(t);
  await connectLab(page);
  await startBlank(page, "Say something", "lab/any");
  answerWith({ text: [MARKUP, " never sent"], stallAfter: 1 });
  await run(page);
  await sees(column(page, 1), MARKUP);
  await sees(column(page, 1), "streaming");
  await assertNoMarkupRan(page);
  assert.equal(posts()[0].headers.authorization, `Bearer ${KEY}`);
  await button(page, "Stop").click();
  assert.equal((await posts()[0].closed).early, true);
  await sees(column(page, 1), "cancelled");

  await button(page, "Copy as").click();
  await page.getByRole("radio", { name: "TypeScript" }).click();
  await sees(page, "LAB_API_KEY");
  assert.ok(!(await page.content()).includes(KEY));
  const stored = await everythingStored(page);
  assert.ok(stored.includes("Say something") && !stored.includes(KEY));

  answerWith({ text: "again" });
  await page.reload();
  await sees(page.locator(".messages"), "Say something");
  assert.equal(posts().length, 0, "a model that is not scripted ran unasked");
  await run(page);
  await sees(column(page, 1), "again");
  assert.equal(posts()[0].headers.authorization, undefined);
});

test("says what to do when a vendor has no key", async (t) => {
  const page = await visit(t);
  await pickModel(page, 1, "anthropic/claude-haiku-4-5");
  await run(page);
  await button(column(page, 1), "Set a key").click();
  await field(page, "anthropic key").waitFor();
});

test("calls through a gateway, which records the run", async (t) => {
  const page = await visit(t);
  await inConnections(page, async (dialog) => {
    await field(dialog, "Client key").fill("wrong");
    await button(dialog, "Connect").click();
    await dialog.getByRole("alert").waitFor();
    await field(dialog, "Client key").fill(gateway.key);
    await button(dialog, "Connect").click();
    await sees(dialog, "Connected.");
  });
  await choose(page, button(page, "New"), "Blank prompt");
  await write(page, "Message 1", "By way of the gateway");
  await column(page, 1).getByRole("combobox").fill("gateway/ch");
  await page.getByRole("option", { name: "gateway/chat" }).click();
  await run(page);
  await sees(column(page, 1), "[scripted] By way of the gateway");
  await eventually(async () =>
    assert.equal((await gateway.admin("/runs?prompt=chat&status=completed")).data.length, 1),
  );
  assert.ok(!(await everythingStored(page)).includes(gateway.key));
});

test("turns the prompt into a suite with the verdicts of its columns", async (t) => {
  const page = await visit(t);
  await button(page, "Make a suite").click();
  await sees(page, "1 case, 4 columns, 4 cells");
  await button(page, "Run").click();
  await evaluated(page);
  await page.getByRole("button", { name: "Hide the suite" }).click();
  const statuses = await page
    .getByRole("gridcell")
    .evaluateAll((cells) => cells.map((it) => it.dataset.status));
  assert.deepEqual(statuses, ["pass", "error", "pass", "pass"]);
});

test("works as static files in a subfolder, and loads a view only when it is opened", async (t) => {
  const types = {
    ".js": "text/javascript",
    ".css": "text/css",
    ".wasm": "application/wasm",
    ".svg": "image/svg+xml",
  };
  const served = [];
  const server = createServer(async ({ url }, response) => {
    const path = url.match(/^\/deep\/folder\/(.*)/)?.[1];
    const body =
      path !== undefined && (await readFile(join(root, "dist/www", path || "index.html")).catch(() => false));
    served.push(body ? path : `missing ${url}`);
    response
      .writeHead(body ? 200 : 404, { "content-type": types[extname(url)] ?? "text/html" })
      .end(body || "");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const page = await visit(t, "", { origin: `http://127.0.0.1:${server.address().port}/deep/folder` });
  await sees(column(page, 1), "completed");
  assert.doesNotMatch(served.join(" "), /Evaluate|Operate|tools.*wasm/);
  await goTo(page, "Evaluate");
  await sees(page, "Run completed: 38 passed, 10 failed, 0 errors");
  assert.doesNotMatch(served.join(" "), /missing/);
});

test("a suite sends the playground's request, and judges the reply the same way", async (t) => {
  const page = await visit(t);
  await connectLab(page);
  await write(page, "Value of ticket", "file://cases.yaml {{ teams }}\n");
  await write(page, "Value of teams", '[{"2":1.10,"1":12345678901234567891,"$ref":"#/a"}, "file://a.txt"]');
  for (const number of [3, 2])
    await choose(page, button(column(page, number), "Column actions"), "Remove this column");
  await pickModel(page, 1, "lab/any");
  const outputs = [
    ["valid", '{"team":"billing","urgent":true,"summary":""}', async () => {}],
    ["invalid", '{"team":7}', () => page.getByRole("radio", { name: "Example" }).click()],
    ["invalid", "none", () => field(page, "Output type").selectOption("number")],
  ];
  for (const [verdict, text, chooseOutput] of outputs) {
    await chooseOutput();
    answerWith({ text });
    await run(page);
    await sees(column(page, 1), verdict === "valid" ? "completed" : "invalid output");
    await eventually(async () => assert.equal(posts().length, verdict === "valid" ? 1 : 3));
    const { stream, stream_options, ...request } = posts()[0].body;
    assert.match(request.messages[0].content, /"2":1\.10,"1":12345678901234567891/);

    answerWith({ text });
    await button(page, "Make a suite").click();
    await sees(page, "1 case, 1 column");
    await runSuite(page);
    assert.deepEqual(posts()[0].body, request);
    assert.equal(JSON.parse(await exported(page, "JSON")).success, verdict === "valid");
    await goTo(page, "Playground");
  }
});

test("shows a reply's numbers and keys as they were written", async (t) => {
  const page = await visit(t);
  await connectLab(page);
  await startBlank(page, "Say something", "lab/any");
  await field(page, "Output type").selectOption("object");
  answerWith({ text: "```\n{'2': 12345678901234567891, '1': 1.10,}\n```" });
  await run(page);
  await sees(column(page, 1), "completed");
  const shown = await column(page, 1).locator("pre").first().innerText();
  assert.equal(shown.replace(/\s/g, ""), '{"2":12345678901234567891,"1":1.10}');
});

test("marks a mistake in the schema or a parameter where it is", async (t) => {
  const page = await visit(t);
  const alertIn = (title) => page.locator(".side section", { hasText: title }).getByRole("alert");
  await write(page, "Output schema", '{ "type": "objekt" }');
  await field(page, "Max tokens").fill("1.5");
  await sees(alertIn("JSON Schema"), "outputSchema.type");
  await sees(alertIn("Temperature"), "maxTokens");
  assert.ok(await button(page, "Run").isDisabled());
});

test("what is copied runs on a gateway, with the page's own models", async (t) => {
  const page = await visit(t);
  await button(page, "Copy as").click();
  await page.getByRole("radio", { name: "curl", exact: true }).click();
  await field(page, "Models").selectOption("1");
  const [command, file, catalog] = await page.getByRole("dialog").locator("pre").allTextContents();
  const other = await startGateway({
    catalog: await loadCatalog(scratch({ "fairlead.yaml": catalog, "prompts/triage.md": file })),
  });
  t.after(() => other.close());
  const env = { PATH: process.env.PATH, FAIRLEAD_CLIENT_KEY: other.key };
  const reply = await output("sh", [], { input: command.replace(gateway.url, other.url), env });
  assert.equal(JSON.parse(reply).value.team, "billing");
});

test("a double click runs once, a new column takes the focus, and a narrow screen can run", async (t) => {
  const page = await visit(t, "", { viewport: { width: 390, height: 844 } });
  await sees(column(page, 3), "completed");
  await button(page, "Add model").click();
  await page.keyboard.type("scripted/hang");
  await page.keyboard.press("Tab");
  const picker = column(page, 4).getByRole("combobox");
  assert.equal(await picker.inputValue(), "scripted/hang");
  assert.ok((await picker.boundingBox()).y < 844);

  await button(page, "Run").dblclick({ delay: 60 });
  await sees(column(page, 1), "completed");
  await sees(column(page, 4), "waiting");
  await button(page, "Stop").click();
  await page.getByRole("radio", { name: "Prompt" }).click();
  await button(page, "Run").click();
  await sees(column(page, 4), "waiting");
});
