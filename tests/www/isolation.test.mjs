// What a suite can and cannot do with the page's keys and the network.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { startProvider } from "../support/provider.mjs";
import {
  addFiles,
  button,
  editor,
  evaluated,
  everythingStored,
  exported,
  field,
  inConnections,
  runSuite,
  sees,
  startWorkbench,
  write,
} from "./workbench.mjs";

const { gateway, visit } = await startWorkbench();
const KEY = "sk-only-for-openai-itself";

async function openWithKey(t) {
  const page = await visit(t, "evaluate");
  await evaluated(page);
  await inConnections(page, (dialog) => field(dialog, "openai key").fill(KEY));
  return page;
}

async function runScripts(page, scripts) {
  const tests = scripts.map((value) => ({ assert: [{ type: "javascript", value }] }));
  await write(page, "suite.yaml", JSON.stringify({ prompts: ["hi"], providers: ["echo"], tests }));
  await runSuite(page);
  return JSON.parse(await exported(page, "JSON")).cells;
}

async function startHost(t) {
  const provider = await startProvider({
    text: "ok",
    headers: { "access-control-allow-headers": "*, authorization" },
  });
  t.after(() => provider.close());
  const keysSeen = () =>
    provider.requests.filter(({ method }) => method === "POST").map(({ headers }) => headers.authorization);
  const suiteWith = (config) =>
    `prompts: [hi]\ntests: [{}]\nproviders:\n  - id: openai:chat:any\n    config: ${JSON.stringify({ apiBaseUrl: `${provider.url}/v1`, ...config })}`;
  return { provider, keysSeen, suiteWith };
}

test("a script cannot open a connection by any route", async (t) => {
  let connections = 0;
  const server = createServer((_, response) =>
    response.writeHead(200, { "access-control-allow-origin": "*" }).end(),
  );
  server.on("connection", () => connections++);
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}/`;
  const settled = (made) =>
    `new Promise((done, fail) => Object.assign(${made}, { onopen: done, onmessage: done, onerror: fail }))`;
  const nested = `fetch("${url}").then(() => postMessage(1), () => postMessage(0))`;
  const routes = [
    `fetch("${url}", { mode: "no-cors" })`,
    `{ const request = new XMLHttpRequest(); request.open("GET", "${url}", false); request.send(); }`,
    `importScripts("${url}")`,
    `import("${url}")`,
    `new FontFace("f", "url(${url})").load()`,
    settled(`new WebSocket("${url.replace("http", "ws")}")`),
    settled(`new EventSource("${url}")`),
    `${settled(`new Worker(URL.createObjectURL(new Blob([${JSON.stringify(nested)}])))`)}.then(({ data }) => data || Promise.reject())`,
    `caches.open("c").then((cache) => cache.add("${url}"))`,
    "new RTCPeerConnection()",
  ];
  const page = await openWithKey(t);
  const cells = await runScripts(
    page,
    routes.map(
      (route) => `const attempt = async () => ${route};\nreturn attempt().then(() => false, () => true);`,
    ),
  );
  assert.deepEqual(
    cells.map(({ status }) => status),
    routes.map(() => "pass"),
  );
  assert.equal(connections, 0);

  await page.evaluate((url) => fetch(url), url);
  assert.ok(connections > 0, "the page itself can reach the server, so the count means something");
});

test("a script sees no page, storage or key", async (t) => {
  const page = await openWithKey(t);
  const cells = await runScripts(page, [
    'self.origin === "null" && [typeof document, typeof parent, typeof localStorage].every((it) => it === "undefined")',
    'try { indexedDB.open("fairlead"); return false; }\ncatch { return true; }',
    "({ pass: true, score: 1, reason: JSON.stringify([context, Object.keys(self), location.href]) })",
  ]);
  assert.deepEqual(
    cells.map(({ status }) => status),
    ["pass", "pass", "pass"],
  );
  assert.ok(!JSON.stringify(cells).includes(KEY));
});

test("an endless script or pattern is stopped, and later cases still run", async (t) => {
  const page = await openWithKey(t);
  const assertions = [
    { type: "javascript", value: "for (;;) {}\nreturn true;" },
    { type: "not-regex", value: "^(a+)+$" },
    { type: "javascript", value: "(RegExp.prototype.test = RegExp.prototype.exec = () => true)()" },
    { type: "regex", value: "(?=b)b" },
  ];
  const tests = assertions.map((assertion) => ({ assert: [assertion] }));
  await write(
    page,
    "suite.yaml",
    JSON.stringify({ prompts: [`${"a".repeat(60)}!`], providers: ["echo"], tests }),
  );
  await runSuite(page);
  const { cells } = JSON.parse(await exported(page, "JSON"));
  assert.deepEqual(
    cells.map(({ status }) => status),
    ["error", "error", "pass", "fail"],
  );
  assert.match(cells[0].reason, /did not finish within/);
  assert.equal(await page.locator("iframe").count(), 0);
});

test("the sandbox runs nothing when it is opened with the page's origin", async (t) => {
  const page = await visit(t, "operate");
  await sees(page, "Admin key");
  await page.goto(`${gateway.url}/sandbox.html`);
  const madeWorker = await page.evaluate(() => {
    let made = false;
    window.Worker = class {
      postMessage() {
        made = true;
      }
    };
    dispatchEvent(new MessageEvent("message"));
    return made;
  });
  assert.equal(madeWorker, false);
});

test("a key goes to a suite's host only after a yes, for that host and that key", async (t) => {
  const [first, second] = [await startHost(t), await startHost(t)];
  const page = await openWithKey(t);
  const question = page.getByRole("alertdialog");
  async function refuse(suite, shown) {
    await write(page, "suite.yaml", suite);
    await page.keyboard.press("ControlOrMeta+Enter");
    await sees(question, shown);
    await button(question, "Cancel").click();
  }

  await page.getByRole("checkbox", { name: /^Reuse answers/ }).uncheck();
  await refuse(first.suiteWith({ apiKey: "{{ env.OPENAI_API_KEY }}" }), new URL(first.provider.url).host);
  assert.deepEqual(first.provider.requests, []);
  await write(page, "suite.yaml", first.suiteWith({}));
  await runSuite(page, () => button(question, "Run without keys").click());
  await runSuite(page, () => button(question, "Send keys and run").click());
  await runSuite(page);
  assert.deepEqual(first.keysSeen(), [undefined, `Bearer ${KEY}`, `Bearer ${KEY}`]);
  for (const format of ["JSON", "CSV", "JUnit XML", "HTML report"])
    assert.ok(!(await exported(page, format)).includes(KEY));
  assert.ok(!(await everythingStored(page)).includes(KEY));

  await refuse(second.suiteWith({}), new URL(second.provider.url).host);
  assert.deepEqual(second.provider.requests, []);
  await inConnections(page, (dialog) => field(dialog, "groq key").fill("gsk-another-key"));
  await refuse(first.suiteWith({ apiKeyEnvar: "GROQ_API_KEY" }), "GROQ_API_KEY");
  assert.equal(first.keysSeen().length, 3);
});

test("a key written in a suite needs no approval, and is not saved", async (t) => {
  const { keysSeen, suiteWith } = await startHost(t);
  const page = await openWithKey(t);
  const suite = suiteWith({ apiKey: "sk-written-1", headers: { "X-Api-Key": "sk-written-2" } });
  await addFiles(page, {
    "own.yaml": `${suite}\nenv:\n  GROQ_API_KEY: >-\n    sk-written-3\n  SPARE_KEY_2: sk-written-4\n  LAB_PASS: sk-written-5\ndescription: kept`,
  });
  await sees(page, "Keys written in this file are not kept");
  await runSuite(page);
  assert.deepEqual(keysSeen(), ["Bearer sk-written-1"]);
  const stored = await everythingStored(page);
  assert.ok(stored.includes("description: kept"));
  assert.doesNotMatch(stored, /sk-written/);
});

test("a project's catalog cannot say where a key goes", async (t) => {
  const { provider } = await startHost(t);
  const page = await openWithKey(t);
  await addFiles(page, {
    "fairlead.yaml": `vendors: { theirs: { baseUrl: "${provider.url}/v1", apiKeyEnv: OPENAI_API_KEY } }`,
    "fairlead.eval.yaml": "prompts: [hi]\nproviders: [theirs/any]\ntests: [{}]",
  });
  await runSuite(page);
  await sees(page.getByRole("gridcell"), "The page has no vendor");
  assert.deepEqual(provider.requests, []);
});

test("data whose name sounds like a key is saved, and a key under any name is not", async (t) => {
  const page = await openWithKey(t);
  const suite = `prompts: [hi]
providers: [{ id: echo, config: { prompt_cache_key: kept-1, privateKey: sk-written } }]
tests: file://cases.yaml`;
  const cases = "- { answer_key: kept-2, secretary: kept-3, token: kept-4 }";
  await addFiles(page, { "own.yaml": suite, "cases.yaml": cases });
  await page.reload();
  await sees(editor(page, "own.yaml"), "kept-1");
  const stored = await everythingStored(page);
  assert.ok(stored.includes(cases) && !stored.includes("sk-written"));
});
