import assert from "node:assert/strict";
import { test } from "node:test";
import { createEngine, parseCatalog } from "fairlead";

const engineSaying = (text) =>
  createEngine({ catalog: { vendors: { scripted: { script: { fixed: [{ text }] } } } } });

test("valueJson keeps the digits and the order of a value, after repair too", async () => {
  const engine = await engineSaying("```json\n{id: 12345678901234567891, '2': 1.10, '1': 0,}\n```");
  const result = await engine.run({
    model: "scripted/fixed",
    prompt: { template: ".", outputType: "object" },
  });
  assert.equal(result.valueJson.replaceAll(" ", ""), '{"id":12345678901234567891,"2":1.10,"1":0}');
  assert.equal((await engine.run({ model: "scripted/fixed", template: "." })).valueJson, undefined);
});

test("data keeps raw numbers, and a proxy's order of keys", async () => {
  const value = new Proxy({ 1: 0, 2: JSON.rawJSON("1.10") }, { ownKeys: () => ["2", "1"] });
  const engine = await createEngine();
  const { text } = await engine.render({ model: "scripted/echo", template: "{{ value }}", data: { value } });
  assert.equal(text, '{"2":1.10,"1":0}');
});

test("parseCatalog reads a catalog and its prompt files from their texts", async () => {
  const catalog = await parseCatalog(
    { name: "fairlead.yaml", text: "routes: { chat: { model: scripted/echo } }" },
    [{ name: "prompts/greet.md", text: "---\nmodel: chat\n---\nHello {{ name }}" }],
  );
  const engine = await createEngine({ catalog });
  assert.match((await engine.run({ prompt: "greet", data: { name: "Ada" } })).text, /Hello Ada/);
});
