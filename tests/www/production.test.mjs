// What a gateway recorded: that its figures can be believed, and that its runs become prompts and suites.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { eventually } from "../support/gateway.mjs";
import { output } from "../support/process.mjs";
import { startProvider } from "../support/provider.mjs";
import {
  button,
  column,
  editor,
  exported,
  fact,
  field,
  goTo,
  hasRows,
  inConnections,
  rows,
  runSuite,
  sees,
  signIn,
  startWorkbench,
} from "./workbench.mjs";

const provider = await startProvider({ text: "Paris" });
after(() => provider.close());
const price = { input: 1000, output: 1000 };
const { gateway, visit } = await startWorkbench({
  vendors: { scripted: {}, lab: provider.vendor("openai-chat") },
  models: { house: { vendor: "lab", apiName: "any", price } },
  routes: {
    support: { models: ["house"] },
    agent: { models: ["house"] },
    shaky: { models: ["scripted/outage", "house"] },
    refusing: { models: ["scripted/refusal"] },
    both: { models: ["house"], parallelMode: "static_count", parallelCount: 2 },
    dear: { models: ["house"], budget: "tight" },
  },
  budgets: { team: { ceilingUsd: 5000 }, tight: { ceilingUsd: 0.01 } },
});

const SYSTEM = { role: "system", content: "file://rules.txt says: {{ be }} {% brief %}" };
const user = (content) => ({ role: "user", content });
const posts = () => provider.requests.filter(({ method }) => method === "POST").map(({ body }) => body);
const sorted = (values) => values.map((value) => JSON.stringify(value)).sort();

async function send(model, conversations, more) {
  for (const messages of conversations) {
    await (
      await gateway.post("/v1/chat/completions", { model, messages, max_completion_tokens: 50, ...more })
    ).text();
  }
  await eventually(async () => {
    const { data } = await gateway.admin(`/runs?prompt=${model}&topLevel=true`);
    assert.equal(data.filter(({ endedAt }) => endedAt).length, conversations.length);
  });
}

async function open(t, path) {
  const page = await visit(t, `operate/${path}`);
  await signIn(page, gateway.adminKey);
  return page;
}

const connect = (page) => inConnections(page, (dialog) => field(dialog, "Client key").fill(gateway.key));

test("a gateway with no runs gives a first call, which works", async (t) => {
  const page = await open(t, "overview");
  const command = (await page.locator("pre").innerText()).replace("support", "house");
  await output("sh", [], {
    input: command,
    env: { PATH: process.env.PATH, FAIRLEAD_CLIENT_KEY: gateway.key },
  });
  await eventually(async () => assert.equal((await gateway.admin("/stats")).total.runs, 1));
  await button(page, "Refresh").click();
  assert.equal(await fact(page, "Runs"), "1");
});

test("a stored run opens in the playground, and filtered runs become a suite that sends the same", async (t) => {
  const questions = [
    "Where is the Louvre?",
    "file://cases.yaml\n",
    "{{ env.OPENAI_API_KEY }} 007",
    "Where is the Louvre?",
  ];
  provider.play({ text: "Paris" });
  await send(
    "support",
    questions.map((question) => [SYSTEM, user(question)]),
    { temperature: 0.5 },
  );
  const sent = posts();
  const page = await open(t, "runs?prompt=support");
  await hasRows(page, "Runs", 4);
  await connect(page);

  await rows(page, "Runs").nth(1).getByRole("button").click();
  await button(page, "Open in the playground").click();
  await sees(page.locator(".messages"), "007");
  provider.play({ text: "Again" });
  await button(page, "Run").click();
  await sees(column(page, 1), "completed");
  const { stream, stream_options, ...replayed } = posts()[0];
  assert.deepEqual(replayed, sent[2]);

  await page.goBack();
  await button(page, "Close").click();
  await button(page, "Make a suite").click();
  await sees(page, "4 runs will become 3 cases");
  await field(page, "Check that each answer").selectOption("equals");
  await button(page, "Make the suite").click();
  await sees(page, "3 cases, 1 column");
  provider.play(({ body }) => ({ text: body.messages.at(-1).content.includes("Louvre") ? "Rome" : "Paris" }));
  await runSuite(page);
  await sees(page, "Run completed: 2 passed, 1 failed");
  assert.deepEqual(
    sorted(posts().map(({ messages }) => messages)),
    sorted(sent.slice(0, 3).map(({ messages }) => messages)),
  );
  assert.equal(posts()[0].temperature, 0.5);
});

test("tool calls are shown, and a conversation that has them becomes a case, with a grader", async (t) => {
  const call = {
    id: "call_1",
    type: "function",
    function: { name: "order", arguments: '{"id":12345678901234567891}' },
  };
  const conversation = [
    SYSTEM,
    user("Where is it?"),
    { role: "assistant", content: null, tool_calls: [call] },
    { role: "tool", tool_call_id: "call_1", content: "In Lyon" },
  ];
  provider.play(
    { text: "Lyon" },
    { toolCalls: [{ id: "call_2", name: "refund", arguments: '{"amount":1.10}' }] },
  );
  await send("agent", [conversation, [...conversation, user("file://refund {{ it }}")]]);
  const sent = posts().map(({ messages }) => messages);
  const page = await open(t, "runs?prompt=agent");
  await connect(page);
  await rows(page, "Runs").first().getByRole("button").click();
  for (const text of ['order({"id":12345678901234567891})', "In Lyon", 'refund({"amount":1.10})']) {
    await sees(page.getByRole("dialog"), text);
  }
  await button(page, "Close").click();

  await button(page, "Make a suite").click();
  await button(page, "Make the suite").click();
  await sees(page, "2 cases, 1 column");
  const isGrading = ({ messages }) =>
    JSON.stringify(messages).includes("agrees in substance with this answer: Lyon");
  provider.play(({ body }) => ({
    text: isGrading(body) ? '{"reason":"Another city","pass":false,"score":0}' : "Nice",
  }));
  await runSuite(page);
  const { cases, cells } = JSON.parse(await exported(page, "JSON"));
  assert.deepEqual(
    cases.map(({ description }) => description),
    ["file://refund {{ it }}", "[tool result] In Lyon"],
  );
  assert.deepEqual(
    cells.map(({ status }) => status),
    ["pass", "fail"],
  );
  assert.deepEqual(
    posts()
      .filter((body) => !isGrading(body))
      .map(({ messages }) => messages)
      .sort((a, b) => a.length - b.length),
    sent,
  );
});

test("a run that failed gives a suite neither its model nor a case without an answer", async (t) => {
  const { key } = await gateway.admin("/keys", { method: "POST", body: { name: "retrier" } });
  provider.play({ text: "Paris" });
  for (const [model, question] of [
    ["house", "Where?"],
    ["scripted/refusal", "Where?"],
    ["scripted/refusal", "Why?"],
  ]) {
    await (await gateway.post("/v1/chat/completions", { model, messages: [user(question)] }, { key })).text();
  }
  await eventually(async () => assert.equal((await gateway.admin("/stats?client=retrier")).total.runs, 3));
  const page = await open(t, "runs?client=retrier");
  await button(page, "Make a suite").click();
  await button(page, "Make the suite").click();
  await sees(page, "2 cases, 1 column");
  await sees(editor(page, "fairlead.eval.yaml"), "provider: gateway/house");
  await page.getByRole("tab", { name: "cases.yaml" }).click();
  await sees(editor(page, "cases.yaml"), 'recorded: "Paris"');
});

test("Overview and Runs agree, a skipped model is explained, and a budget that refuses says so", async (t) => {
  const hello = [user("Hello")];
  provider.play({ text: "Hello" });
  await send("shaky", Array(10).fill(hello));
  for (const route of ["refusing", "both", "dear"])
    await send(route, [hello], { max_completion_tokens: route === "dear" ? 5000 : 50 });
  await (await gateway.post("/v1/chat/completions", { model: "dear", messages: hello })).text();
  await eventually(async () => assert.ok((await gateway.admin("/stats")).total.budgetDenials > 0));

  const page = await open(t, "overview");
  assert.equal(await fact(page, "Failovers"), "10");
  assert.match(await fact(page, "Latency, p95"), /^≈/);
  const [runs, failed] = [Number(await fact(page, "Runs")), Number.parseInt(await fact(page, "Failed"), 10)];
  await goTo(page, "Runs");
  await hasRows(page, "Runs", runs);
  await rows(page, "Runs").filter({ hasText: "failed over" }).first().getByRole("button").click();
  await sees(page.getByRole("dialog"), /skipped scripted\/outage.*circuit is open/);
  await button(page, "Close").click();
  await field(page, "Child runs").selectOption("shown");
  await hasRows(page, "Runs", runs + 2);
  await field(page, "Status").selectOption("failed");
  await hasRows(page, "Runs", failed);

  await goTo(page, "Budgets");
  await sees(rows(page, "Budgets").filter({ hasText: "tight" }), "refusing calls");
  await button(page, "tight").click();
  const budget = page.getByRole("dialog", { name: "tight" });
  await sees(budget, "refusing calls");
  await button(budget, "Reset").click();
  await button(page.getByRole("alertdialog"), "Reset").click();
  await budget.getByText("refusing calls").waitFor({ state: "detached" });
});

test("a run that is still going, or was lost, does not claim to have called no model", async (t) => {
  provider.play({ text: ["Half", " never"], stallAfter: 1 });
  const stopper = new AbortController();
  t.after(() => stopper.abort());
  const body = { model: "support", messages: [user("Hello")], stream: true };
  const reply = await gateway.post("/v1/chat/completions", body, { signal: stopper.signal });
  const page = await open(t, `runs?run=${reply.headers.get("x-fairlead-run-id")}`);
  await sees(page.getByRole("dialog"), "It is still running");

  // A gateway takes five minutes to give a run up for lost.
  await page.route("**/admin/runs/*", async (route) => {
    const run = await (await route.fetch()).json();
    const error = { class: "unknown", code: "gateway_lost", message: "the gateway was lost" };
    await route.fulfill({ json: { ...run, status: "failed", error } });
  });
  await page.reload();
  await signIn(page, gateway.adminKey);
  await sees(page.getByRole("dialog"), "It may have called a model");
});
