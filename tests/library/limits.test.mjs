// The limits of docs/limits.md on what providers send, on runs and on suites, in the built package.
// Those on templates, JSON, YAML and the gateway's requests are in tests/docs/limits.test.mjs.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { createEngine } from "fairlead";
import { startProvider } from "../support/provider.mjs";

const MB = 2 ** 20;
const provider = await startProvider();
after(() => provider.close());

const list = (length, make) => Array.from({ length }, (_, index) => make(index));
const hello = { model: "lab/m", messages: [{ role: "user", content: "hi" }] };
const vendors = { lab: provider.vendor("openai-chat"), claude: provider.vendor("anthropic") };
const engineOf = (catalog, more) =>
  createEngine({
    catalog: { vendors, defaults: { transientRetries: 0, maxRetries: 0 }, ...catalog },
    env: {},
    logger: () => {},
    ...more,
  });
const engine = await engineOf();

/** What each case comes to: its error in a line, or else `accepted`. */
const outcome = ({ error }) => (error ? `${error.class}: ${error.message}` : "accepted");
const post = async (path, body) => {
  const response = await engine.fetch(`http://library/v1${path}`, { method: "POST", body });
  return `${response.status} ${await response.text()}`;
};

/** A provider whose body never ends, so that only a limit can end the call. */
function endless(status, piece, type = "application/json") {
  const bytes = Buffer.from(piece);
  const body = () => new ReadableStream({ pull: (stream) => stream.enqueue(bytes) });
  return engineOf(
    {},
    { fetch: async () => new Response(body(), { status, headers: { "content-type": type } }) },
  );
}

async function parts(count) {
  provider.play({ raw: '{"text":"heard"}' });
  const form = new FormData();
  form.set("model", "lab/m");
  form.set("file", new File(["RIFF"], "a.wav"));
  for (let index = 2; index < count; index++) form.set(`field${index}`, "x");
  return post("/audio/transcriptions", form);
}

async function reasoning(bytes) {
  provider.play({ reasoning: list(16, () => "x".repeat(bytes / 16)), signature: "SIGNED", text: "ok" });
  const events = await post(
    "/chat/completions",
    JSON.stringify({ ...hello, model: "claude/m", stream: true }),
  );
  return `${events.split("xxxxxxxx").length >> 17} MB, ${events.slice(-7)}`;
}

async function toolCalls(count) {
  provider.play({ toolCalls: list(count, () => ({ name: "clock" })) });
  return outcome(await engine.chat(hello));
}

async function validated(outputSchema, value) {
  provider.play({ text: [JSON.stringify(value)] });
  return engine.run({ ...hello, outputSchema });
}

/** `link(next)` is a prompt that uses the one named `next`. */
async function chained(depth, link) {
  const links = list(depth, (level) => [`p${level}`, link(`p${level + 1}`)]);
  const prompts = { ...Object.fromEntries(links), [`p${depth}`]: { template: "end" } };
  const rendering = engineOf({ prompts }).then((engine) => engine.render({ prompt: "p0" }));
  return outcome(await rendering.catch((error) => ({ error })));
}
const asChild = (prompt) => ({ template: "{{ next }}", children: { next: { prompt } } });
const asInclude = (prompt) => ({ template: `{% include "${prompt}" %}` });

async function judgedByItself() {
  provider.play({ text: "{}" });
  const judge = { model: "lab/m", template: "x", parallelMode: "static_count", parallelCount: 2 };
  const looping = await engineOf({ prompts: { judge: { ...judge, resultSelectorPrompt: "judge" } } });
  await looping.run({ prompt: "judge" });
  return `${provider.requests.length} calls`;
}

const suiteOf = (more) => ({
  prompts: ["{{ a }}"],
  providers: ["echo"],
  tests: [{ vars: { a: "x" } }],
  ...more,
});
const planned = (suite, more) =>
  engine.planEvaluation({ suite: suiteOf(suite), ...more }).then(
    (plan) => `${plan.cells} cells`,
    (error) => error.message,
  );

async function graded(text, assertion) {
  const { cells } = await engine.evaluate({
    suite: suiteOf({ tests: [{ vars: { a: text }, assert: [assertion] }] }),
  });
  return `${cells[0].status}: ${cells[0].reason}`;
}

async function mostAtOnce(concurrency) {
  let [open, most] = [0, 0];
  provider.play(async () => {
    most = Math.max(most, ++open);
    await provider.received(256);
    open--;
    return { text: "ok" };
  });
  const tests = list(300, (a) => ({ vars: { a } }));
  await engine.evaluate({ suite: suiteOf({ providers: ["lab/m"], tests }), concurrency });
  return `${most} at once`;
}

const CASES = {
  "a reply": [
    async () => outcome(await (await endless(200, " ".repeat(MB))).chat(hello)),
    /^server: .*128 MB/,
  ],
  "a stream that is kept": [
    async () => {
      const event = `data: {"choices":[{"delta":{"content":"${"x".repeat(MB)}"}}]}\n\n`;
      return outcome(await (await endless(200, event, "text/event-stream")).stream(hello).result);
    },
    /^server: .*128 MB/,
  ],
  "an error's body": [
    async () => outcome(await (await endless(503, "down ".repeat(1000))).chat(hello)),
    /^unavailable: .{0,2000}$/s,
  ],
  "4,096 tool calls": [() => toolCalls(4096), /^accepted/],
  "4,097 tool calls": [() => toolCalls(4097), /^server: .*4096 tool calls/],
  "1 MB of reasoning, which is repeated": [() => reasoning(MB), /^2 MB, DONE\]/],
  "3 MB of reasoning, which is not": [() => reasoning(3 * MB), /^3 MB, DONE\]/],
  "256 parts": [() => parts(256), /^200/],
  "257 parts": [() => parts(257), /^400 .*256 parts/],
  "a `top_n` past 32 bits": [
    () => {
      provider.play({ raw: '{"results":[{"index":0,"relevance_score":1}]}' });
      return post(
        "/rerank",
        JSON.stringify({ model: "lab/m", query: "q", documents: ["d"], top_n: 2 ** 32 }),
      );
    },
    /^200 .*"index":0/,
  ],
  "11 images": [
    async () => outcome(await engine.image({ model: "lab/m", text: "x", n: 11 })),
    /^invalid_request: .*1 to 10/,
  ],
  "a schema's steps": [
    async () => {
      const items = { pattern: "(a{1,50}b){1,20}" };
      return outcome(await validated({ items }, ["a".repeat(MB)]));
    },
    /^invalid_output: .*too costly/s,
  ],
  "a schema's depth": [
    async () => {
      const items = list(10, () => {}).reduce((inner) => ({ allOf: [inner] }), { $ref: "#" });
      return outcome(
        await validated(
          { items },
          list(100, () => {}).reduce((inner) => [inner], []),
        ),
      );
    },
    /^invalid_output: .*too costly/s,
  ],
  "257 groups": [
    async () => outcome(await validated({ items: { pattern: "(a)".repeat(257) } }, [])),
    /^invalid_request: .*the limit on patterns/,
  ],
  "500 violations": [
    async () =>
      (await validated({ items: { type: "string" } }, list(500, Number))).validationErrors.at(100).message,
    /more errors than the 100 listed/,
  ],
  "children 32 deep": [() => chained(32, asChild), /^accepted/],
  "children 33 deep": [() => chained(33, asChild), /more than 32 deep/],
  "children 20,000 deep": [() => chained(20_000, asChild), /more than 32 deep/],
  "includes 32 deep": [() => chained(32, asInclude), /^accepted/],
  "includes 33 deep": [() => chained(33, asInclude), /more than 32 deep/],
  "a prompt that judges itself": [judgedByItself, /^3 calls$/],
  "cells by lists": [
    () =>
      planned({ tests: [{ vars: { a: list(1000, String), b: list(1000, String), c: list(1000, String) } }] }),
    /250,?000/,
  ],
  "cells by repeats": [() => planned({}, { repeat: 250_001 }), /250,?000 cells/],
  "cells at once": [() => mostAtOnce(10_000), /^256 at once/],
  "a suite's file": [
    () => planned({ tests: "file://a.csv" }, { files: { "a.csv": `a\n${"x".repeat(32 * MB)}` } }),
    /32 MB/,
  ],
  "edits between long texts": [
    () => graded("a".repeat(10_001), { type: "levenshtein", value: "b".repeat(10_001) }),
    /^error: .*too long/,
  ],
};

for (const [name, [attempt, expected]] of Object.entries(CASES))
  test(`at its limit: ${name}`, async () => assert.match(await attempt(), expected));
