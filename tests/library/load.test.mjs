import assert from "node:assert/strict";
import { test } from "node:test";
import { collect, messages, setup } from "./setup.mjs";

test("sessions are placed as the native build places them", async (t) => {
  const { engine } = await setup(t, {
    catalog: {
      vendors: Object.fromEntries(
        [..."abc"].map((name) => [name, { preset: "scripted", script: { m: [{}] } }]),
      ),
      models: { m: { offerings: [..."abc"].map((vendor) => ({ vendor, weight: 1 })) } },
      routes: {},
    },
  });
  let homes = "";
  for (let session = 0; session < 24; session++)
    homes += (await engine.run({ model: "m", messages, session: String(session) })).vendor;
  assert.equal(homes, "cbbbcaacabcaabaccaabcbca");
});

test("a hedge answers for a stream that stalls, whose connection is closed", async (t) => {
  const { engine, a } = await setup(t);
  a.play({ text: "late", stallAfter: 0 });
  const { text, result } = await collect(engine.stream({ model: "m", messages, hedgeAfterMs: 50 }));
  assert.equal(text, "from B");
  assert.deepEqual(
    result.attempts.map(({ vendor, isHedge, error }) => [vendor, isHedge, error?.code]),
    [
      ["a", undefined, "race_lost"],
      ["b", true, undefined],
    ],
  );
  for (const { closed } of a.requests) assert.equal((await closed).early, true);
});
