// An option that is `undefined` is one that was not given.
import assert from "node:assert/strict";
import { test } from "node:test";
import { generateText } from "ai";
import { createFairlead } from "fairlead/ai-sdk";
import * as v from "valibot";
import { messages, setup } from "./setup.mjs";

test("an undefined output setting does not undo a schema", async (t) => {
  const { engine, a } = await setup(t);
  a.play({ text: '{"n":"one"}' });
  const request = { model: "first", messages, maxRetries: 0, outputSchema: undefined, outputType: undefined };
  const schema = { type: "object", properties: { n: { type: "number" } } };
  assert.equal((await engine.run({ ...request, schema })).error?.class, "invalid_output");
  assert.deepEqual((await engine.run({ ...request, schema: v.object({ n: v.string() }) })).value, {
    n: "one",
  });
});

test("an undefined provider option does not undo a model's setting", async (t) => {
  const { engine, a } = await setup(t);
  const model = createFairlead(engine)("first", { seed: 7 });
  await generateText({ model, prompt: "hi", providerOptions: { fairlead: { seed: undefined } } });
  assert.equal(a.requests[0].body.seed, 7);
});
