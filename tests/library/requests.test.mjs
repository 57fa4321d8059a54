// What JavaScript can pass that JSON cannot, and what comes back.
import assert from "node:assert/strict";
import { test } from "node:test";
import { CatalogError, createEngine } from "fairlead";
import * as v from "valibot";
import { z } from "zod";
import { messages, setup } from "./setup.mjs";

const circular = { name: "loop" };
circular.self = circular;

const invalid = [
  [{ data: circular }, /data\.self: this value contains itself/],
  [{ data: { ids: [1, 2n] } }, /data\.ids\[1\]: JSON has no BigInt/],
  [{ data: { user: Promise.resolve() } }, /data\.user: found a promise/],
  [{ data: { timeoutMs: Infinity } }, /data\.timeoutMs: expected a finite number/],
  [
    {
      data: {
        get broken() {
          throw new Error("a getter threw");
        },
      },
    },
    /a getter threw/,
  ],
  [{ timeoutMs: Number.NaN }, /timeoutMs: .*NaN/],
  [{ timeoutMs: -1 }, /timeoutMs: .*negative/],
  [{ temperature: Infinity }, /temperature: .*Infinity/],
  [{ temprature: 1 }, /did you mean `temperature`/],
  [{ onFinish() {} }, /onFinish: no option of this name takes a function/],
  [{ onProgress: 1 }, /onProgress: expected a function/],
  [{ signal: new AbortController() }, /signal: expected an AbortSignal/],
  [
    { tools: [{ name: "t", parameters: v.object({}) }] },
    /tools\[0\]\.parameters: this schema cannot describe/,
  ],
];
for (const [options, message] of invalid) {
  test(`a bad request is a failed result: ${message.source}`, async (t) => {
    const { engine, a } = await setup(t);
    const request = { model: "m", messages, ...options };
    for (const result of [
      await engine.run(request),
      await engine.stream(request).result,
      await engine.render(request),
    ]) {
      assert.deepEqual([result.success, result.error.class], [false, "invalid_request"]);
      assert.match(result.error.message, message);
    }
    assert.equal(a.requests.length, 0);
  });
}

test("a request that is not an object is a failed result", async () => {
  const { run } = await createEngine({ logger() {} });
  for (const request of [undefined, null, "hello"])
    assert.match((await run(request)).error.message, /request object/);
});

for (const timeoutMs of [Infinity, 0, 2 ** 31, 2 ** 53]) {
  test(`a timeout of ${timeoutMs} does not fire`, async (t) => {
    const { engine, a } = await setup(t, { catalog: { defaults: { timeoutMs: 1, deadlineMs: Infinity } } });
    a.play({ text: "in time", delayMs: 50 });
    assert.equal((await engine.chat({ model: "first", messages, timeoutMs })).text, "in time");
  });
}

test("maps, sets, dates and class instances reach a template as their values", async (t) => {
  const { engine } = await setup(t);
  class User {
    name = "Ada";
  }
  const shared = { n: 1 };
  const data = {
    map: new Map([["k", shared]]),
    set: new Set([shared]),
    at: new Date(0),
    user: new User(),
    f() {},
  };
  const template = "{{ map.k.n }} {{ set[0].n }} {{ at }} {{ user.name }}";
  assert.equal(
    (await engine.render({ model: "m", template, data })).text,
    "1 1 1970-01-01T00:00:00.000Z Ada",
  );
});

test("render exports the schema that an example suggests", async (t) => {
  const { engine } = await setup(t);
  const schemaOf = async (settings) =>
    (await engine.render({ model: "m", template: "a", ...settings })).schema;
  assert.deepEqual(await schemaOf({ outputExample: { team: "billing" } }), {
    type: "object",
    properties: { team: { type: "string" } },
    required: ["team"],
    additionalProperties: true,
  });
  assert.equal(await schemaOf({}), null);
});

test("media may be bytes, and the caller's messages are left alone", async (t) => {
  const { engine, a } = await setup(t);
  const bytes = Uint8Array.of(0, 1, 2, 255, 0);
  for (const data of [bytes.subarray(1, 4), Buffer.from([1, 2, 255]), bytes.slice(1, 4).buffer]) {
    const part = Object.freeze({ type: "image", mimeType: "image/png", data });
    await engine.chat({ model: "first", messages: [{ role: "user", content: [part] }] });
    assert.equal(a.requests.at(-1).body.messages[0].content[0].image_url.url, "data:image/png;base64,AQL/");
  }
});

test("time placeholders follow the zone", async (t) => {
  const { engine } = await setup(t);
  const at = async (timezone, date) =>
    engine.render({ model: "m", template: "{{ _CURRENT_TIME }}", now: Date.parse(date), timezone });
  assert.equal((await at("America/New_York", "2027-01-02T06:05Z")).text, "1:05 AM EST");
  assert.equal((await at("America/New_York", "2027-07-02T06:05Z")).text, "2:05 AM EDT");
  assert.equal((await at("Asia/Kolkata", "2027-01-02T06:05Z")).text, "11:35 AM GMT+5:30");
  assert.equal((await at("Europe/London", "2027-01-02T06:05Z")).text, "6:05 AM GMT");
  assert.match((await at("Mars/Olympus", "2027-01-02T06:05Z")).error.message, /Mars\/Olympus/);
});

const schemas = {
  Zod: z.object({
    ids: z.array(
      z
        .string()
        .refine(async (id) => id !== "x", "not that one")
        .transform(Number),
    ),
  }),
  Valibot: v.object({
    ids: v.array(
      v.pipe(
        v.string(),
        v.check((id) => id !== "x", "not that one"),
        v.transform(Number),
      ),
    ),
  }),
};
for (const [name, schema] of Object.entries(schemas)) {
  test(`a ${name} schema's own errors cause a rerun, and its output is the value`, async (t) => {
    const { engine, a } = await setup(t);
    a.play({ text: '{"ids":["1","x"]}' }, { text: '{"ids":["1","2"]}' });
    const result = await engine.chat({ model: "first", messages, schema });
    assert.deepEqual(result.value, { ids: [1, 2] });
    assert.match(a.requests[1].body.messages.at(-1).content, /ids\[1\].*not that one/);
  });
}

test("a schema may be a scalar, hold any pattern, or be plain JSON Schema", async (t) => {
  const { engine, a } = await setup(t);
  const cases = [
    [z.enum(["red", "green"]), '{"value":"green"}', "green"],
    [z.number(), "0", 0],
    [
      z.object({ at: z.coerce.date(), pair: z.string().regex(/(.)\1/) }),
      '{"at":0,"pair":"aa"}',
      { at: new Date(0), pair: "aa" },
    ],
    [{ type: "array", items: { type: "integer" } }, "[1]", [1]],
  ];
  for (const [schema, text, value] of cases) {
    a.play({ text });
    assert.deepEqual((await engine.chat({ model: "first", messages, schema })).value, value);
  }
});

test("a schema that throws never passes its value as checked", async (t) => {
  const { engine, a } = await setup(t);
  a.play({ text: "{}" });
  const schema = z.object({}).refine(() => assert.fail("broken check"));
  const result = await engine.chat({ model: "first", messages, schema });
  assert.equal(result.success, false);
  assert.match(result.error.message, /broken check/);
});

test("a result's records are those that the store was given, whatever the caller changes later", async (t) => {
  const saved = new Map();
  const save = (record) => saved.set(record.id, record);
  const { engine } = await setup(t, { store: { insert: save, update: save } });
  const own = structuredClone(messages);
  const request = {
    model: "m",
    template: "Be brief.",
    messages: own,
    parallelMode: "static_count",
    parallelCount: 2,
  };
  const result = await engine.run(request);
  own[0].content = "changed";
  await engine.flush();
  const copy = structuredClone(result);
  assert.deepEqual([copy.record, ...copy.childRecords], [...saved.values()]);
  assert.equal(copy.additionalResults[0].record.messages.at(-1).content[0].text, "hi");
});

test("callbacks that throw or reject are logged and ignored", async (t) => {
  const rejects = async () => assert.fail("broken hook");
  const { engine, log } = await setup(t, { store: { insert: rejects, update: rejects }, audit: rejects });
  const result = await engine.chat({
    model: "m",
    messages,
    onProgress: rejects,
    onRunCreated: () => assert.fail("broken hook"),
  });
  await engine.flush();
  assert.equal(result.success, true);
  for (const name of [/onProgress/, /onRunCreated/, /store|record/, /audit/]) {
    assert.ok(
      log.some(({ category, message }) => name.test(category + message) && message.includes("broken hook")),
      name.source,
    );
  }
});

const brokenFetches = {
  throws: [() => assert.fail("no route"), /no route/],
  "returns no Response": [() => undefined, /did not return a Response/],
  "gives a body that is not bytes": [() => new Response(ReadableStream.from(["text"])), /not bytes/],
  "never returns": [() => new Promise(() => {}), /50 ms/],
};
for (const [name, [fetch, message]] of Object.entries(brokenFetches)) {
  test(`a fetch that ${name} fails the run`, async (t) => {
    const { engine } = await setup(t, { fetch });
    const { error } = await engine.chat({ model: "first", messages, timeoutMs: 50, transientRetries: 0 });
    assert.equal(error.class, "network");
    assert.match(error.message, message);
  });
}

test("a driver that never returns is aborted at the timeout", async () => {
  let given;
  const hang = ({ signal }) => {
    given = signal;
    return new Promise(() => {});
  };
  const engine = await createEngine({
    catalog: { vendors: { own: { driver: "hang" } } },
    drivers: { hang },
    logger() {},
  });
  const { error } = await engine.chat({ model: "own/m", messages, timeoutMs: 20, transientRetries: 0 });
  assert.deepEqual([error.bound, given.aborted], ["timeout", true]);
});

test("a bad catalog or option throws, naming the place", async () => {
  const routes = { chat: { models: ["scripted/echo"], timeoutMS: 1 } };
  await assert.rejects(createEngine({ catalog: { routes } }), (error) => {
    assert.ok(error instanceof CatalogError);
    assert.match(error.problem.path, /^routes\.chat/);
    return /did you mean `timeoutMs`/.test(error.message);
  });
  await assert.rejects(createEngine({ catalog: "fairlead.yaml" }), /loadCatalog/);
  await assert.rejects(createEngine({ catalogue: {} }), /no option `catalogue`/);
  await assert.rejects(
    createEngine({ policies: { failover: { delay() {} } } }),
    /policies\.failover\.delay`/,
  );
  await assert.rejects(createEngine({ store: { insert() {} } }), /store\.update: expected a function/);
  await assert.rejects((await createEngine()).budget("team"), /no budget `team`/);
});
