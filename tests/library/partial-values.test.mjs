import assert from "node:assert/strict";
import { test } from "node:test";
import { partialValues } from "../../js/partial.ts";
import { output, root } from "../support/process.mjs";

test("an earlier partial value never changes, and finished parts keep their identity", () => {
  const next = partialValues();
  const first = next([[{}], ["done", []], [0, 1], 0, ["list", []], [0, "a"]]);
  const second = next(["b", [1, {}]]);
  const last = next([["c", null], 0, 0, 0]);
  assert.deepEqual(first, { done: [1], list: ["a"] });
  assert.deepEqual(second, { done: [1], list: ["ab", {}] });
  assert.deepEqual(last, { done: [1], list: ["ab", { c: null }] });
  assert.equal(first.done, last.done);
});

test("a key named __proto__ is data", () => {
  const next = partialValues();
  const expected = JSON.parse('{"__proto__":{"admin":true}}');
  assert.deepEqual(next([[{}], ["__proto__", {}], ["admin", true]]), expected);
  assert.deepEqual(next([0, 0]), expected);
});

test("copying stays linear in a wide array, and the whole value still arrives", () => {
  const items = 20_000;
  const next = partialValues();
  let copied = next([[[]]]).length;
  for (let index = 0; index < items; index++) copied += next([[index, index]])?.length ?? 0;
  assert.ok(copied > items && copied <= 512 * items, `${copied}`);
  assert.equal(next([0]).length, items);
});

test("an unread stream keeps memory in proportion to its text, and still gives every partial value", async () => {
  const program = `
    import { createEngine } from "fairlead";
    const json = Array.from({ length: 4000 }, (_, id) => ({ id, note: "a b c" }));
    const event = (choice) => \`data: \${JSON.stringify({ choices: [choice] })}\\n\\n\`;
    const events = JSON.stringify(json).match(/.{1,6}/g).map((content) => event({ delta: { content } }));
    events.push(event({ delta: {}, finish_reason: "stop" }));
    const body = () => ReadableStream.from(events).pipeThrough(new TextEncoderStream());
    const engine = await createEngine({
      env: { OPENAI_API_KEY: "unused" },
      fetch: () => new Response(body(), { headers: { "content-type": "text/event-stream" } }),
    });
    const heap = () => (gc(), process.memoryUsage().heapUsed / 2 ** 20);
    const before = heap();
    const stream = engine.stream({ model: "openai/gpt-5", template: "List.", outputType: "object" });
    await stream.result;
    const keptMb = heap() - before;
    const lengths = [];
    for await (const { type, value } of stream) if (type === "partial") lengths.push(value.length);
    console.log(JSON.stringify({ keptMb, lengths }));`;
  const args = ["--expose-gc", "--input-type=module", "--eval", program];
  const { keptMb, lengths } = JSON.parse(await output(process.execPath, args, { cwd: root }));
  assert.ok(keptMb < 10, `${keptMb} MB`);
  assert.ok(new Set(lengths).size > 1000);
  assert.equal(lengths.at(-1), 4000);
});
