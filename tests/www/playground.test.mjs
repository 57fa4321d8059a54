import assert from "node:assert/strict";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname, join } from "node:path";
import { after, test } from "node:test";
import { eventually } from "../support/gateway.mjs";
import { root } from "../support/process.mjs";
import { startProvider } from "../support/provider.mjs";
import {
  assertNoMarkupRan,
  button,
  choose,
  column,
  evaluated,
  everythingStored,
  field,
  goTo,
  inConnections,
  MARKUP,
  pickModel,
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

  await write(page, "Value of teams", "[12345678901234567891]");
  await sees(page, "more digits than JavaScript keeps");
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

test("turns the prompt into a suite that checks its schema", async (t) => {
  const page = await visit(t);
  await button(page, "Make a suite").click();
  await sees(page, "1 case, 4 columns, 4 cells");
  await button(page, "Run").click();
  await evaluated(page);
  await page.getByRole("button", { name: "Hide the suite" }).click();
  const statuses = await page
    .getByRole("gridcell")
    .evaluateAll((cells) => cells.map((it) => it.dataset.status));
  assert.deepEqual(statuses, ["pass", "error", "fail", "fail"]);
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
