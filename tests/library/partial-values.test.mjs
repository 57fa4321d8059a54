import assert from "node:assert/strict";
import { test } from "node:test";
import { partialValues } from "../../js/partial.ts";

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
