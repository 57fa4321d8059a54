import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { tool } from "fairlead";
import { z } from "zod";
import { protocols } from "../support/provider.mjs";
import { collect, messages, setup } from "./setup.mjs";

const call = (name, args, id = "call_1") => ({ id, name, arguments: args });
const Order = z.object({
  id: z.string(),
  at: z.iso
    .date()
    .transform((day) => new Date(day))
    .optional(),
  page: z.number().default(1),
});
const sent = (request) => JSON.stringify(request.body);

for (const protocol of protocols) {
  for (const how of ["run", "stream"]) {
    test(`${how} loops over ${protocol}, with parsed arguments and a validated answer`, async (t) => {
      const { engine, a } = await setup(t, { protocol });
      const inputs = [];
      const lookup = tool({
        name: "lookup",
        parameters: Order,
        execute(input) {
          inputs.push(input);
          return { status: "shipped" };
        },
      });
      a.play(
        { reasoning: "look it up", signature: "c2lnLTE=", toolCalls: [call("lookup", { id: 7 })] },
        { toolCalls: [call("lookup", { id: "7", at: "2027-01-02" }, "call_2")] },
        { text: '{"answer":"It shipped."}' },
      );
      const request = { model: "first", messages, tools: [lookup], schema: z.object({ answer: z.string() }) };
      const result = await (how === "run" ? engine.run(request) : engine.stream(request).result);
      assert.deepEqual([result.error, result.paused, result.value], [null, false, { answer: "It shipped." }]);
      assert.deepEqual(inputs, [{ id: "7", at: new Date("2027-01-02"), page: 1 }]);
      assert.match(sent(a.requests[1]), /The arguments are not valid.*id: /);
      assert.match(sent(a.requests[2]), /shipped/);
      assert.deepEqual(
        result.messages.map(({ role }) => role),
        ["user", "assistant", "tool", "assistant", "tool", "assistant"],
      );
      assert.deepEqual([result.steps.length, result.record.steps.length, result.attempts.length], [3, 3, 3]);
    });
  }
}

test("the calls of a step run side by side, and a stream tells of each result as it comes", async (t) => {
  const { engine, a } = await setup(t);
  const second = new EventTarget();
  const tools = [
    tool({ name: "slow", execute: () => once(second, "ran").then(() => "slow") }),
    tool({
      name: "quick",
      execute() {
        setTimeout(() => second.dispatchEvent(new Event("ran")));
        return "quick";
      },
    }),
  ];
  a.play({ toolCalls: [call("slow", {}), call("quick", {}, "call_2")] }, { text: "Done." });
  const { events, result } = await collect(engine.stream({ model: "first", messages, tools }));
  const told = events
    .filter(({ type }) => type !== "tool_call_delta")
    .map(({ type, output }) => output ?? type);
  assert.deepEqual(told, [
    "tool_call",
    "tool_call",
    "quick",
    "slow",
    "step",
    "text",
    "step",
    "usage",
    "finish",
  ]);
  assert.deepEqual(
    result.steps[0].toolResults.map(({ output }) => output),
    ["slow", "quick"],
  );
});

test("cancelling a run aborts its running tool, and asks the model no more", async (t) => {
  const { engine, a } = await setup(t);
  const controller = new AbortController();
  let aborted;
  const wait = tool({
    name: "wait",
    execute(_, { signal }) {
      aborted = once(signal, "abort");
      controller.abort();
      return new Promise(() => {});
    },
  });
  a.play({ toolCalls: [call("wait", {})] });
  const result = await engine.run({ model: "first", messages, tools: [wait], signal: controller.signal });
  await aborted;
  assert.deepEqual(
    [result.status, a.requests.length, result.steps[0].toolResults[0].isError],
    ["cancelled", 1, true],
  );
});

test("what a tool throws, or returns that JSON cannot carry, goes to the model, and a Blob goes as media", async (t) => {
  const { engine, a } = await setup(t, { protocol: "anthropic" });
  const outputs = {
    throws() {
      throw new Error("no such order");
    },
    big: () => ({ total: 1n }),
    nothing() {},
    picture: () => new Blob([new Uint8Array([1, 2, 3])], { type: "image/png" }),
  };
  a.play({ toolCalls: Object.keys(outputs).map((name) => call(name, {}, name)) }, { text: "Done." });
  const tools = Object.entries(outputs).map(([name, execute]) => tool({ name, execute }));
  const { steps } = await engine.run({ model: "first", messages, tools });
  assert.deepEqual(
    steps[0].toolResults.map(({ isError }) => isError),
    [true, true, false, false],
  );
  assert.match(
    sent(a.requests[1]),
    /no such order.*total: JSON has no BigInt.*"media_type":"image\/png","data":"AQID"/,
  );
});

test("a call that needs approval waits for it, in messages that survive JSON", async (t) => {
  const { engine, a } = await setup(t);
  const refunded = [];
  const refund = tool({
    name: "refund",
    parameters: z.object({ usd: z.number() }),
    needsApproval: ({ usd }) => usd > 100,
    execute: ({ usd }) => refunded.push(usd),
  });
  a.play(
    { toolCalls: [call("refund", { usd: 5 }), call("refund", { usd: 500 }, "call_2")] },
    { text: "Refunded." },
  );
  const request = { model: "first", template: "Refund {{ order }}", data: { order: 7 }, tools: [refund] };
  const paused = await engine.run(request);
  assert.deepEqual(
    [paused.paused, paused.approvalRequests, refunded],
    [true, [call("refund", { usd: 500 }, "call_2")], [5]],
  );
  const stored = JSON.parse(JSON.stringify(paused.messages));
  const resumed = await engine.run({ ...request, messages: stored, approvals: { call_2: true } });
  assert.deepEqual([resumed.text, refunded], ["Refunded.", [5, 500]]);
  assert.deepEqual(
    a.requests[1].body.messages.map(({ role }) => role),
    ["user", "assistant", "tool", "tool"],
  );
});

test("a tool without execute is handed back only with valid arguments, and the caller's own loop goes on", async (t) => {
  const { engine, a } = await setup(t);
  const tools = [{ name: "lookup", parameters: z.object({ id: z.string() }) }];
  a.play(
    { toolCalls: [call("lookup", { id: 7 }), call("undeclared", {}, "call_2")] },
    { toolCalls: [call("lookup", { id: "7" })] },
    { text: "Shipped." },
  );
  const paused = await engine.chat({ model: "first", messages, tools });
  assert.deepEqual([paused.paused, paused.toolCalls], [true, [call("lookup", { id: "7" })]]);
  const answer = {
    role: "tool",
    content: [{ type: "tool_result", toolCallId: "call_1", content: "shipped" }],
  };
  for (const before of [paused.messages, [...messages, paused.message]]) {
    assert.equal(
      (await engine.chat({ model: "first", messages: [...before, answer], tools })).text,
      "Shipped.",
    );
  }
});

test("two tools of one name, or an execute that is no function, fail the run before any call", async (t) => {
  const { engine, a } = await setup(t);
  const failure = async (tools) => (await engine.run({ model: "first", messages, tools })).error.message;
  assert.match(await failure([{ name: "t" }, { name: "t" }]), /tools\[1\]: two tools are named `t`/);
  assert.match(await failure([{ name: "t", execute: "yes" }]), /tools\[0\]\.execute: expected a function/);
  assert.equal(a.requests.length, 0);
});
