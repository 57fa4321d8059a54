import assert from "node:assert/strict";
import { test } from "node:test";
import { builtInModels } from "fairlead";
import * as core from "#core";
import { Instance } from "../../js/engine/instance.ts";

test("the built-in models are listed once for each vendor that serves them", async () => {
  const models = await builtInModels();
  const whisper = models.filter(({ apiName }) => apiName === "whisper-1");
  assert.deepEqual(whisper, [
    { vendor: "openai", apiName: "whisper-1", kind: "transcription" },
    { vendor: "azure", apiName: "whisper-1", kind: "transcription" },
  ]);
  assert.equal(new Set(models.map(({ vendor, apiName }) => `${vendor}/${apiName}`)).size, models.length);
});

test("the wasm refuses an operation or a hook that it does not know", async () => {
  const { exports } = new Instance(core);
  exports.initSync({ module: await core.compile() });
  assert.throws(() => new exports.Core("{}", ["loger"], [], new Map()), /there is no hook `loger`/);
  const engine = new exports.Core("{}", [], [], new Map());
  assert.throws(
    () => engine.start("caht", new Uint8Array(), undefined, {}, {}),
    /there is no operation `caht`/,
  );
});
