// The limits of docs/limits.md that could otherwise exhaust wasm's stack or memory, in the built package.
import assert from "node:assert/strict";
import { test } from "node:test";
import { createEngine } from "fairlead";
import { loadCatalog } from "fairlead/node";
import { CHAT, hello, rig } from "../gateway/support.mjs";
import { eventually } from "../support/gateway.mjs";
import { scratch } from "../support/process.mjs";
import { startProvider } from "../support/provider.mjs";

const MB = 2 ** 20;
const FAR = 50_000;
const nested = (open, inner, close, depth) => open.repeat(depth) + inner + close.repeat(depth);
const quietEngine = (catalog) => createEngine({ catalog, env: {}, logger: () => {} });

/** Templates that nest `depth` deep, each in its own way. */
const TEMPLATES = {
  brackets: (depth) => `{{ ${nested("(", "1", ")", depth)} }}`,
  lists: (depth) => `{{ ${nested("[", "1", "]", depth)} }}`,
  sums: (depth) => `{{ 1${" + 1".repeat(depth)} }}`,
  negations: (depth) => `{{ ${"not ".repeat(depth)}1 }}`,
  filters: (depth) => `{{ "a"${" | upper".repeat(depth)} }}`,
  blocks: (depth) => nested("{% if 1 %}", "x", "{% endif %}", depth),
  loops: (depth) => nested("{% for a in [1] %}", "x", "{% endfor %}", depth),
  branches: (depth) => `{% if 0 %}${"{% elif 0 %}".repeat(depth)}{% else %}x{% endif %}`,
  macros: (depth) => `{% macro m(n) %}{% if n %}{{ m(n - 1) }}{% endif %}x{% endmacro %}{{ m(${depth}) }}`,
};

test("a template of any depth is rendered or refused, and never traps", async () => {
  const engine = await quietEngine();
  for (const [name, template] of Object.entries(TEMPLATES)) {
    const outcomes = [];
    for (const depth of [8, 31, 48, 70, 130, 199, 399, FAR]) {
      const { error } = await engine.run({ model: "scripted/echo", template: template(depth) });
      outcomes.push(error?.code ?? "rendered");
    }
    assert.deepEqual([...new Set(outcomes)], ["rendered", "template"], name);
  }
});

test("a template at its limits renders, and a runaway or unfinished one fails without a trap", async () => {
  const engine = await quietEngine();
  const render = (template) => engine.render({ model: "scripted/echo", template });
  assert.equal((await render(TEMPLATES.sums(200))).text, "201");
  assert.equal((await render(TEMPLATES.branches(200))).text, "x");
  const runaway = ["{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "{% if a %}".repeat(FAR)];
  for (const piece of ["(", "[", "-", "a.", "a|", "1 if a else "])
    runaway.push(`{{ ${piece.repeat(FAR)}a }}`);
  for (const template of runaway) assert.equal((await render(template)).error.code, "template");
});

test("a rendering stops at its steps and at its size", async () => {
  const engine = await quietEngine();
  const loop = (body) => `{% for a in list %}{% for b in list %}${body}{% endfor %}{% endfor %}`;
  const data = { list: Array(5000).fill(1), text: "x".repeat(MB) };
  for (const [body, limit] of [
    ["", /steps/],
    ["{{ text }}", /steps|32 M|33554432/],
  ]) {
    assert.match((await engine.render({ template: loop(body), data })).error.message, limit);
  }
});

test("an endless or oversized schema is refused, and one that doubles at each level is still checked", async () => {
  const engine = await quietEngine({ vendors: { fake: { script: { m: [{ json: { a: "b" } }] } } } });
  const twice = (level) => ({ allOf: Array(2).fill({ $ref: `#/$defs/${level + 1}` }) });
  const chain = (length, link) => ({
    $ref: "#/$defs/0",
    $defs: { ...Array.from({ length }, (_, level) => link(level)), [length]: { type: "object" } },
  });
  const schemas = [
    { allOf: [{ $ref: "#" }] },
    chain(5000, (level) => ({ $ref: `#/$defs/${level + 1}` })),
    { properties: { a: { pattern: "((a{100}){100}){100}" } } },
    { properties: { a: { pattern: nested("(", "a", ")", FAR) } } },
  ];
  for (const outputSchema of schemas) {
    const { error } = await engine.run({ model: "fake/m", template: "x", outputSchema, maxRetries: 0 });
    assert.equal(error.class, "invalid_request", error.message);
  }
  const doubling = await engine.run({ model: "fake/m", template: "x", outputSchema: chain(40, twice) });
  assert.deepEqual(doubling.value, { a: "b" });
});

test("a model's JSON may nest 128 deep, and no deeper", async () => {
  for (const [depth, expected] of [
    [128, undefined],
    [129, "invalid_output"],
    [FAR, "invalid_output"],
  ]) {
    const engine = await quietEngine({
      vendors: { fake: { script: { m: [{ text: nested("[", "", "]", depth) }] } } },
    });
    const outputSchema = { type: "array", items: { $ref: "#" } };
    const { error } = await engine.run({ model: "fake/m", template: "x", outputSchema, maxRetries: 0 });
    assert.equal(error?.class, expected, error?.message);
  }
});

test("YAML is refused when it is too deep, or when its aliases multiply", async () => {
  const load = (yaml) => loadCatalog(scratch({ "fairlead.yaml": yaml }));
  await load(`x-deep: ${nested("[", "", "]", 60)}`);
  for (const deep of [nested("[", "", "]", 65), nested("[", "", "]", FAR), `\n  ${"- ".repeat(FAR)}a`])
    await assert.rejects(load(`x-deep: ${deep}`), /64/);
  const levels = Array.from({ length: 12 }, (_, n) => `x-${n + 1}: &a${n + 1} [${`*a${n}, `.repeat(10)}]`);
  await assert.rejects(load(["x-0: &a0 a", ...levels].join("\n")), /aliases/);
});

test("an oversized stream event fails the attempt", async (t) => {
  const provider = await startProvider({ text: ["x".repeat(17 * MB)] });
  t.after(() => provider.close());
  const engine = await quietEngine({ vendors: { lab: provider.vendor("openai-chat") } });
  const { error } = await engine.stream(hello({ model: "lab/m", transientRetries: 0 })).result;
  assert.equal(error.class, "server");
  assert.match(error.message, /16 M|16777216/);
});

test("the gateway", async (t) => {
  const { provider, gateway } = await rig(t, { protocol: "anthropic" });
  const sized = (bytes) => {
    const frame = JSON.stringify(hello({ messages: [{ role: "user", content: "@" }] }));
    return frame.replace("@", "x".repeat(bytes - frame.length + 1));
  };
  const outcome = async (body) => {
    const response = await gateway.post(CHAT, body);
    return `${response.status} ${(await response.json()).error?.message}`;
  };

  await t.test("translates a request of 32 MB, and refuses one more byte", async () => {
    assert.match(await outcome(sized(32 * MB)), /^200/);
    assert.ok(provider.requests[0].text.length > 31 * MB);
    assert.match(await outcome(sized(32 * MB + 1)), /^413/);
  });

  await t.test("names the limit on JSON's depth and on its values", async () => {
    assert.match(await outcome(`{"model":"chat","messages":${nested("[", "", "]", FAR)}}`), /^400.*128/);
    assert.match(await outcome(hello({ extra: Array(1_000_001).fill("") })), /^400.*1,?000,?000/);
  });

  await t.test("sheds a large request while it holds others, serves small ones, and recovers", async () => {
    const held = Promise.withResolvers();
    provider.play(() => held.promise, { text: "ok" });
    const first = outcome(sized(30 * MB));
    await provider.received();
    const shed = await gateway.post(CHAT, sized(12 * MB));
    assert.deepEqual([shed.status, shed.headers.has("retry-after")], [503, true]);
    assert.match(await outcome(hello()), /^200/);
    held.resolve({ text: "ok" });
    assert.match(await first, /^200/);
    await eventually(async () => assert.match(await outcome(sized(12 * MB)), /^200/));
  });
});
