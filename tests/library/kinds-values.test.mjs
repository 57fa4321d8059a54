// Values that cross from wasm as typed arrays, not as JSON.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setup } from "./setup.mjs";

test("embeddings are plain lists, in order and with every digit", async (t) => {
  const { engine, a } = await setup(t);
  const vectors = [
    [0.1, -0.123456789012345],
    [1, 2e-9],
  ];
  a.play({
    raw: JSON.stringify({ data: vectors.map((embedding, index) => ({ index, embedding })).reverse() }),
  });
  assert.deepEqual((await engine.embed({ model: "a/embedder", input: ["x", "y"] })).value, vectors);
});

test("speech is bytes, which can be sent to be transcribed", async (t) => {
  const { engine, a } = await setup(t);
  const audio = Uint8Array.of(82, 73, 70, 70, 0, 255);
  a.play({ raw: Buffer.from(audio), headers: { "content-type": "audio/wav" } }, { raw: '{"text":"hello"}' });
  const { value } = await engine.speech({ model: "a/voice", text: "hello" });
  assert.deepEqual(value, { format: "wav", audio, mimeType: "audio/wav" });
  const heard = await engine.transcribe({
    model: "a/ear",
    audio: { data: value.audio, mimeType: value.mimeType },
  });
  assert.equal(heard.value.text, "hello");
  assert.match(a.requests[1].text, /RIFF/);
});
