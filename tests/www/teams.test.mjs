// Running a gateway for many teams: budgets and keys that change while it runs, who spent what, and how its
// offerings and its cache are doing.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { eventually } from "../support/gateway.mjs";
import { startProvider } from "../support/provider.mjs";
import {
  assertNoMarkupRan,
  button,
  chromiumOnly,
  downloaded,
  fact,
  field,
  goTo,
  hasRows,
  MARKUP,
  rows,
  sees,
  signIn,
  startWorkbench,
} from "./workbench.mjs";

const provider = await startProvider({ text: "Hello" });
after(() => provider.close());
const echo = { vendor: "scripted", apiName: "echo", price: { input: 1000, output: 1000 } };
const { gateway, visit } = await startWorkbench({
  vendors: { scripted: {}, lab: provider.vendor("openai-chat") },
  models: {
    steady: echo,
    retired: { vendor: "lab", apiName: "gone", price: echo.price },
    shared: {
      offerings: [
        { vendor: "lab", apiName: "east", price: echo.price, weight: 3, tokensPerMinute: 900_000 },
        { vendor: "lab", apiName: "west", price: echo.price, weight: 1 },
      ],
    },
  },
  routes: {
    chat: { models: ["steady"] },
    faq: { models: ["steady"], cache: { ttlSeconds: 3600 } },
    shaky: { models: ["scripted/outage", "steady"] },
    hedged: { models: ["scripted/hang", "steady"], hedgeAfterMs: 50 },
  },
});

async function ask(model, { content = "Hello", ...options } = {}) {
  const body = { model, messages: [{ role: "user", content }], max_tokens: 20 };
  const reply = await gateway.post("/v1/chat/completions", body, options);
  await reply.text();
  return reply;
}

const hasRecorded = (query, count) =>
  eventually(async () => {
    const { data } = await gateway.admin(`/runs?${query}`);
    assert.equal(data.filter(({ endedAt }) => endedAt).length, count);
  });

async function open(t, path) {
  const page = await visit(t, `operate/${path}`);
  await signIn(page, gateway.adminKey);
  return page;
}

async function fill(within, values) {
  for (const [name, value] of Object.entries(values)) await field(within, name).fill(value);
}

async function save(dialog) {
  await button(dialog, "Save").click();
  await dialog.waitFor({ state: "detached" });
}

const dialogOf = (page, name) => page.getByRole("dialog", { name, exact: true });
const cellsOf = async (row) => (await row.locator("td").allInnerTexts()).map((text) => text.trim());
const hasColumn = (page, table, position, texts) =>
  eventually(async () =>
    assert.deepEqual(await rows(page, table).locator(`td:nth-child(${position})`).allInnerTexts(), texts),
  );

test("a budget is added, refuses calls, is raised, and is deleted once no key has it", async (t) => {
  const page = await open(t, "budgets");
  await button(page, "Add a budget").click();
  const adding = dialogOf(page, "Add a budget");
  await fill(adding, { Name: "team", "Ceiling, in USD": "0.001" });
  await button(adding, "Save").click();
  await sees(adding.getByRole("alert"), "already a budget");
  await fill(adding, { Name: "search", "Alert at": "0.8" });
  await button(adding, "Save").click();
  await sees(adding.getByRole("alert"), "takes percentages");
  await fill(adding, { "Alert at": "7, 100%" });
  await save(adding);
  const { ceilingUsd, period, alertAt } = await gateway.admin("/budgets/search");
  assert.deepEqual([ceilingUsd, period, alertAt], [0.001, "month", [0.07, 1]]);

  const { key, id } = await gateway.admin("/keys", {
    method: "POST",
    body: { name: "app", budget: "search" },
  });
  assert.equal((await ask("chat", { key })).status, 402);
  await hasRecorded("client=app", 1);
  await eventually(async () =>
    assert.equal((await gateway.admin("/audit?type=budget.denied")).data.length, 1),
  );
  await button(page, "Refresh").click();
  await sees(rows(page, "Budgets").filter({ hasText: "search" }), "refusing calls");
  await button(page, "search").click();
  const details = dialogOf(page, "search");
  await button(details, "Edit").click();
  assert.equal(await field(page, "Alert at").inputValue(), "7%, 100%");
  await fill(page, { "Ceiling, in USD": "20" });
  await save(dialogOf(page, "Edit search"));
  await details.getByText("refusing calls").waitFor({ state: "detached" });
  assert.equal((await ask("chat", { key })).status, 200);

  await button(details, "Delete").click();
  const confirmation = page.getByRole("alertdialog");
  await button(confirmation, "Delete").click();
  await sees(confirmation.getByRole("alert"), "app");
  await gateway.admin(`/keys/${id}`, { method: "DELETE" });
  await button(confirmation, "Delete").click();
  await hasColumn(page, "Budgets", 1, ["team"]);

  await button(page, "team").click();
  await sees(dialogOf(page, "team"), "edit the catalog");
  assert.equal(await button(page, "Edit").count(), 0);
});

test("every term of a key is edited, and only what was edited is sent", async (t) => {
  const expiresAt = Date.parse("2999-01-01T12:34:56Z");
  const { key, id } = await gateway.admin("/keys", { method: "POST", body: { name: "old", expiresAt } });
  const page = await open(t, "keys");
  await button(page, "Edit old").click();
  await page.getByRole("checkbox", { name: "It has a budget of its own" }).check();
  await page.getByRole("checkbox", { name: /^Strict/ }).check();
  await fill(page, {
    "Client name": "mobile",
    "Allowed routes": "chat faq",
    "Requests a minute": "60",
    "Tokens a minute": "50000",
    "Requests at once": "4",
    "Ceiling, in USD": "7.5",
    "Alert at": "50",
    "Tokens for each client": "90000",
  });
  const choices = { Budget: "team", "Effort ceiling": "low", Period: "day" };
  for (const [name, value] of Object.entries(choices)) await field(page, name).selectOption(value);
  await save(page.getByRole("dialog"));
  const terms = {
    name: "mobile",
    budget: "team",
    ownBudget: { ceilingUsd: 7.5, period: "day", alertAt: [0.5], agentTokens: 90_000, strict: true },
    routes: ["chat", "faq"],
    effortCeiling: "low",
    requestsPerMinute: 60,
    tokensPerMinute: 50_000,
    maxConcurrent: 4,
    expiresAt,
  };
  assert.partialDeepStrictEqual(await gateway.admin(`/keys/${id}`), terms);

  assert.equal((await ask("chat", { key })).status, 200);
  await eventually(async () => assert.ok((await gateway.admin(`/budgets/${id}`)).spentUsd > 0));
  await goTo(page, "$7.50 a day");
  const own = page.getByRole("dialog", { name: /^mobile \(key/ });
  const [{ period }] = (await gateway.admin(`/budgets/${id}/periods`)).data;
  await button(own, period).click();
  await sees(own, `Spent in ${period}`);
  await sees(rows(page, "Spend by model"), "steady");

  await button(own, "Edit").click();
  await gateway.admin(`/keys/${id}`, { method: "PATCH", body: { requestsPerMinute: 5 } });
  await page.getByRole("checkbox", { name: "It has a budget of its own" }).uncheck();
  await fill(page, { "Allowed routes": "", "Tokens a minute": "", "Expires (00:00 UTC)": "" });
  await save(dialogOf(page, "Edit the key of mobile"));
  const removed = { ownBudget: null, routes: null, tokensPerMinute: null, expiresAt: null };
  assert.partialDeepStrictEqual(await gateway.admin(`/keys/${id}`), {
    ...terms,
    ...removed,
    requestsPerMinute: 5,
  });
});

test("spend is grouped by user, tag and budget, leads to its runs, and is exported", async (t) => {
  const callers = [
    ["ada", "env=prod,team=search"],
    ["ada", "env=prod,team=ads"],
    ["ada", "env=test,team=ads"],
    ["=1+1", "env=prod,team=ads"],
    ["=1+1", "env=prod"],
    [MARKUP, "env=prod"],
  ];
  const { key } = await gateway.admin("/keys", { method: "POST", body: { name: "web", budget: "team" } });
  for (const [user, tags] of callers)
    await ask("chat", { key, headers: { "x-fairlead-user": user, "x-fairlead-tags": tags } });
  await hasRecorded("client=web", 6);

  const page = await open(t, "spend?client=web");
  await field(page, "Group by").selectOption("user");
  await hasColumn(page, "Spend", 1, ["ada", "=1+1", MARKUP]);
  assert.match((await cellsOf(rows(page, "Spend").first())).at(-1), /^50(\.0)?%$/);
  await assertNoMarkupRan(page);
  const csv = await downloaded(page, () => button(page, "Export CSV").click());
  assert.equal(csv.trim().split("\n").length, 4);
  assert.doesNotMatch(csv, /(^|,)"?=1\+1/m);

  await field(page, "Group by").selectOption("budget");
  await hasColumn(page, "Spend", 1, ["team"]);
  await field(page, "Group by").selectOption("tag");
  await fill(page, { "Tag's key": "team", Tags: "prod" });
  await page.keyboard.press("Enter");
  await sees(page.getByRole("alert"), "key=value");
  await fill(page, { Tags: "env = prod" });
  await field(page, "Then by").selectOption("user");
  await hasRows(page, "Spend", 5);
  await button(page, "search").click();
  await hasRows(page, "Runs", 1);
  assert.equal(await field(page, "Tags").inputValue(), "env=prod, team=search");
  await rows(page, "Runs").getByRole("button").click();
  assert.deepEqual([await fact(page, "User"), await fact(page, "Tags")], ["ada", "env=prod, team=search"]);
  await button(page, "Close").click();
  await fill(page, { Tags: "", Budget: "team" });
  await page.keyboard.press("Enter");
  await hasRows(page, "Runs", 3);
});

test("an export of runs has every page, under one row of headings", chromiumOnly, async (t) => {
  for (let count = 0; count < 5; count++) await ask("chat", { headers: { "x-fairlead-user": "paged" } });
  await hasRecorded("user=paged", 5);
  const page = await open(t, "runs?user=paged");
  await page.route(/format=csv/, (route) =>
    route.continue({ url: route.request().url().replace("limit=500", "limit=2") }),
  );
  const csv = await downloaded(page, () => button(page, "Export CSV").click());
  const whole = await gateway.post("/admin/runs?user=paged&format=csv", undefined, {
    method: "GET",
    key: gateway.adminKey,
  });
  assert.equal(csv, String(Buffer.from(await whole.arrayBuffer())));
  assert.equal(csv.trim().split("\n").length, 6);
});

test("a cache hit is marked, counted, and leads to the run that it repeats", async (t) => {
  const first = (await ask("faq")).headers.get("x-fairlead-run-id");
  await hasRecorded("prompt=faq", 1);
  for (let count = 0; count < 3; count++) await ask("faq");
  await hasRecorded("prompt=faq", 4);
  const page = await open(t, "overview");
  assert.match(await fact(page, "Cache hits"), /^3 · 75/);
  await goTo(page, "Runs");
  const hits = rows(page, "Runs").filter({ hasText: "cached" });
  await hits.first().waitFor();
  assert.equal(await hits.count(), 3);
  await hits.first().getByRole("button").click();
  await sees(page.getByRole("dialog"), "answered from the response cache");
  await button(page, "Open the run that was cached").click();
  await dialogOf(page, first).waitFor();
});

test("each offering shows its health and its share, and a lost race is no failover", async (t) => {
  provider.play({ text: "Hello" });
  for (let count = 0; count < 20; count++) await ask("shared", { content: `Question ${count}` });
  for (let count = 0; count < 5; count++) await ask("shaky");
  const calls = provider.requests.filter(({ body }) => body.model === "east").length;
  const page = await open(t, "offerings");
  const offering = (name) => rows(page, "Offerings").filter({ hasText: name });
  await sees(offering("scripted/outage"), "circuit open");
  const [, , health, weight, share, ofAll, called, , tokens] = await cellsOf(offering("lab/east"));
  assert.deepEqual(
    [health, weight, Number.parseFloat(share), Number(called)],
    ["ready", "3", calls * 5, calls],
  );
  assert.match(tokens, /of 900,000$/);
  assert.ok(Number.parseFloat(ofAll) < Number.parseFloat(share), ofAll);

  provider.play({ status: 404 });
  await ask("retired");
  await button(page, "Refresh").click();
  await sees(offering("lab/gone"), "failing");

  await ask("hedged");
  await hasRecorded("prompt=hedged", 1);
  await goTo(page, "Runs");
  const run = rows(page, "Runs").filter({ hasText: "hedged" });
  assert.doesNotMatch(await run.innerText(), /failed over/);
  await run.getByRole("button").click();
  await sees(page.getByRole("dialog"), "lost the race");
  await sees(page.getByRole("dialog"), /^a hedge/);
});
