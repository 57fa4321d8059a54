// What must come through the gateway unchanged: fields, digits, signatures and counts.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { protocols } from "../support/provider.mjs";
import {
  a,
  ask,
  b,
  clientProtocols,
  eachPairing,
  model,
  post,
  prompt,
  route,
  runOf,
  runPrompt,
} from "./routes.mjs";
import { hello } from "./vendor-sdks.mjs";

const LONG = "12345678901234567890123";
const chat = (name, more) => post("openai-chat", { ...hello["openai-chat"](name), ...more });

eachPairing(
  "unknown fields pass between equal protocols, and are reported across them",
  (client, protocol) => {
    const name = route([model(a, protocol)]);
    const mode = `"x_mode":{"fast":false,"n":0,"tag":null,"id":${LONG},"rate":1.10}`;
    return async () => {
      for (const stream of [false, true]) {
        a.play({ text: "ok", extra: { x_trace: "z" } });
        const body = JSON.stringify({ ...hello[client](name), stream }).replace(
          '"hi"}]',
          `"hi","x_note":"k"}],${mode}`,
        );
        const reply = await post(client, body);
        assert.equal(reply.status, 200, reply.text);
        const sent = a.requests[0].text;
        if (client === protocol) {
          assert.ok(
            sent.includes(mode) && sent.includes('"x_note":"k"') && reply.text.includes('"x_trace":"z"'),
            sent,
          );
        } else {
          assert.doesNotMatch(sent, /x_mode|x_note/);
          for (const field of [/x_mode/, /x_note/])
            assert.match(reply.headers.get("x-fairlead-dropped"), field);
        }
      }
    };
  },
);

const idSchema = `{"type":"object","properties":{"id":{"type":"integer","maximum":${LONG}9}}}`;
const withLongIntegers = {
  "openai-chat": `"tools":[{"type":"function","function":{"name":"t","parameters":${idSchema}}}],"messages":[
    {"role":"user","content":"hi"},
    {"role":"assistant","tool_calls":[{"id":"c","type":"function","function":{"name":"t","arguments":"{\\"id\\":${LONG}1}"}}]},
    {"role":"tool","tool_call_id":"c","content":"ok"}]`,
  "openai-responses": `"tools":[{"type":"function","name":"t","parameters":${idSchema}}],"input":[
    {"role":"user","content":"hi"},
    {"type":"function_call","call_id":"c","name":"t","arguments":"{\\"id\\":${LONG}1}"},
    {"type":"function_call_output","call_id":"c","output":"ok"}]`,
  anthropic: `"max_tokens":9,"tools":[{"name":"t","input_schema":${idSchema}}],"messages":[
    {"role":"user","content":"hi"},
    {"role":"assistant","content":[{"type":"tool_use","id":"c","name":"t","input":{"id":${LONG}1}}]},
    {"role":"user","content":[{"type":"tool_result","tool_use_id":"c","content":"ok"}]}]`,
};

eachPairing("long integers keep their digits, both ways", (client, protocol) => {
  const name = route([model(a, protocol)]);
  return async () => {
    for (const stream of [false, true]) {
      a.play({
        toolCalls: [
          { name: "t", arguments: `{"id":${LONG}2,"padding":"so that the number is in one piece"}` },
        ],
      });
      const reply = await post(client, `{"model":"${name}","stream":${stream},${withLongIntegers[client]}}`);
      assert.ok(reply.text.includes(`${LONG}2`), reply.text);
      for (const last of [1, 9]) assert.ok(a.requests[0].text.includes(`${LONG}${last}`), a.requests[0].text);
    }
  };
});

describe("a tool turn", () => {
  const name = route([model(a, "gemini")]);
  test("that Gemini ends with STOP is a tool turn to the client", async () => {
    a.play({ toolCalls: [{ name: "clock" }] });
    for (const stream of [false, true]) {
      const { reply, stop } = await ask("openai-chat", hello["openai-chat"](name), stream);
      assert.deepEqual(
        [stop, reply.choices[0].message.tool_calls[0].function.arguments],
        ["tool_calls", "{}"],
      );
    }
  });
});

const followUps = {
  "openai-chat": ({ messages }, reply, id) => ({
    messages: [...messages, reply.choices[0].message, { role: "tool", tool_call_id: id, content: "noon" }],
  }),
  "openai-responses": ({ input }, reply, call_id) => ({
    input: [...input, ...reply.output, { type: "function_call_output", call_id, output: "noon" }],
  }),
  anthropic: ({ messages }, { content }, tool_use_id) => ({
    messages: [
      ...messages,
      { role: "assistant", content },
      { role: "user", content: [{ type: "tool_result", tool_use_id, content: "noon" }] },
    ],
  }),
};

describe("a signature goes back only to the model that issued it", () => {
  const SIGNATURE = "ZnJvbS1B";
  for (const protocol of protocols.filter((name) => name !== "openai-chat")) {
    for (const client of clientProtocols) {
      const name = route([model(a, protocol), model(b, protocol)]);
      test(`${client} to ${protocol}`, async () => {
        a.play(
          { reasoning: "think", signature: SIGNATURE, toolCalls: [{ name: "clock" }] },
          { status: 429 },
          { text: "from A" },
        );
        b.play(({ text }) => (text.includes(SIGNATURE) ? { status: 400 } : { text: "from B" }));
        const first = hello[client](name);
        const { reply, calls } = await ask(client, first, false);
        const second = { ...first, ...followUps[client](first, reply, calls[0][0]) };
        assert.equal((await ask(client, second, false)).text, "from B");
        assert.equal(b.requests.length, 1);
        assert.equal(b.requests[0].text.includes("skip_thought_signature_validator"), protocol === "gemini");
        assert.equal((await ask(client, second, false)).text, "from A");
        assert.ok(a.requests[2].text.includes(`"${SIGNATURE}"`), a.requests[2].text);
      });
    }
  }
});

describe("usage is priced once and never at zero", () => {
  for (const protocol of protocols) {
    const name = route([model(a, protocol)]);
    // Gemini reports no cache writes.
    const [cacheWrite, cost] = protocol === "gemini" ? [0, 0.0042] : [4000, 0.0142];
    test(`${protocol}: cached tokens`, async () => {
      a.play({
        text: "ok",
        usage: { input: 100, cacheWrite, cacheRead: 10_000, output: 200, reasoning: 50 },
      });
      for (const more of [{}, { stream: true, stream_options: { include_usage: true } }]) {
        const reply = await chat(name, more);
        assert.ok(reply.text.includes(`"prompt_tokens":${10_100 + cacheWrite}`), reply.text);
        assert.equal((await runOf(reply)).totalCostUsd, cost);
      }
    });

    test(`${protocol}: none reported`, async () => {
      a.play({ text: "ok", usage: null });
      for (const stream of [false, true]) {
        const run = await runOf(await chat(name, { stream }));
        assert.deepEqual([run.status, run.usage.estimated, run.totalCostUsd > 0], ["completed", true, true]);
      }
    });
  }

  for (const [protocol, failed] of Object.entries({
    gemini: {
      candidates: [{ finishReason: "MALFORMED_FUNCTION_CALL" }],
      usageMetadata: { promptTokenCount: 500, thoughtsTokenCount: 100 },
    },
    bedrock: { stopReason: "malformed_tool_use", usage: { inputTokens: 500, outputTokens: 100 } },
    "openai-responses": {
      status: "failed",
      error: { message: "no" },
      usage: { input_tokens: 500, output_tokens: 100 },
    },
  })) {
    const name = route([model(a, protocol)], { transientRetries: 0 });
    test(`${protocol}: a reply that failed after it was billed`, async () => {
      a.play({ raw: JSON.stringify(failed) });
      const run = await runOf(await chat(name));
      assert.deepEqual([run.status, run.totalCostUsd], ["failed", 0.002]);
    });
  }

  const name = route([model(a, "openai-chat")]);
  test("counts under another dialect's names", async () => {
    const choices = [{ index: 0, message: { role: "assistant", content: "ok" }, finish_reason: "stop" }];
    a.play({ raw: JSON.stringify({ choices, usage: { inputTokens: 500, outputTokens: 100 } }) });
    assert.equal((await runOf(await chat(name))).totalCostUsd, 0.002);
  });
});

describe("a price is a number however it is spelled", () => {
  for (const spelling of ["3e-1", "3.0E-01", "0.3"]) {
    const name = route([model(a, "openai-chat", { price: { input: JSON.rawJSON(spelling), output: 0 } })]);
    test(spelling, async () => {
      a.play({ text: "ok", usage: { input: 1_000_000 } });
      assert.equal((await runOf(await chat(name))).totalCostUsd, 0.3);
    });
  }
});

describe("a stored prompt", () => {
  const name = prompt({ template: "Review: {{src}}", models: [model(a, "openai-chat")] });
  test("never reads its data as a template", async () => {
    a.play();
    const src = "n=$\u007b#list} {{secret}} {% if";
    assert.equal((await runPrompt(name, { src, secret: "plum" })).status, 200);
    assert.equal(a.requests[0].body.messages[0].content, `Review: ${src}`);
    assert.doesNotMatch(a.requests[0].text, /plum/);
  });
});
