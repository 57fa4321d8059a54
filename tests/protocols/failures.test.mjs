// Errors, refusals and retries, through the gateway.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { createEngine } from "fairlead";
import { protocols } from "../support/provider.mjs";
import {
  a,
  ask,
  b,
  eachPairing,
  gateway,
  model,
  PROVIDER_KEY,
  post,
  route,
  runOf,
  settled,
} from "./routes.mjs";
import { hello } from "./vendor-sdks.mjs";

const chat = (name, more) => post("openai-chat", { ...hello["openai-chat"](name), ...more });

describe("an error body with a success status is a failure", () => {
  for (const protocol of protocols) {
    for (const raw of ['{"error":{"message":"backend gone","code":503}}', "<html>down</html>", "{}"]) {
      const [chain, alone] = [route([model(a, protocol), model(b, protocol)]), route([model(a, protocol)])];
      test(`${protocol}: ${raw}`, async () => {
        a.play({ raw });
        b.play({ text: "from B" });
        for (const stream of [false, true]) {
          assert.equal((await ask("openai-chat", hello["openai-chat"](chain), stream)).text, "from B");
          assert.match(String((await chat(alone, { stream })).status), /^50[23]$/);
        }
      });
    }
  }
});

eachPairing("a refusal goes to the fallback where there is one, and otherwise shows", (client, protocol) => {
  const primary = model(a, protocol);
  const [on, off] = [
    route([primary], { refusalFallbacks: [model(b, protocol)] }),
    route([primary, model(b, protocol)]),
  ];
  return async () => {
    for (const stream of [false, true]) {
      a.play({ refusal: true, usage: { input: 40, output: 0 } });
      b.play({ text: "from B" });
      assert.equal((await ask(client, hello[client](on), stream)).text, "from B");
      assert.equal(
        (await ask(client, hello[client](off), stream)).stop,
        client === "anthropic" ? "refusal" : "content_filter",
      );
      assert.deepEqual([a.requests.length, b.requests.length], [2, 1]);
    }
    await settled("/audit", ({ data }) =>
      data.find((event) => event.type === "model.refusal" && event.model === primary),
    );
  };
});

describe("a storm of retries", () => {
  test("cannot be set up with routes that name each other", async () => {
    const routes = { one: { models: ["two"] }, two: { models: ["one"] } };
    await assert.rejects(createEngine({ catalog: { routes }, env: {} }), /routes\.(one|two)/);
  });

  const models = Array.from({ length: 15 }, (_, index) => model(a, protocols[index % protocols.length]));
  const name = route(models, { failoverMaxAttempts: 20 });
  test("stops at the cap on calls, with one error that tells the client not to retry", async () => {
    a.play({ status: 503 });
    const reply = await chat(name);
    assert.deepEqual([a.requests.length, reply.headers.get("x-should-retry")], [12, "false"]);
    for (const tried of models.slice(0, 12))
      assert.match(JSON.parse(reply.text).error.message, new RegExp(`${tried}\\b`));
  });
});

describe("a provider's own delay", () => {
  const limited = (headers) => ({ status: 429, headers });
  const alone = () => route([model(a, "openai-chat")], { deadlineMs: 10_000 });

  for (const [form, headers, earliest] of [
    ["seconds", () => ({ "retry-after": "1" }), (at) => at + 1000],
    ["milliseconds", () => ({ "retry-after-ms": "250" }), (at) => at + 250],
    [
      "a date",
      (at) => ({ "retry-after": new Date(at + 2000).toUTCString() }),
      (at) => at + 2000 - (at % 1000),
    ],
    ["a negative number", () => ({ "retry-after": "-1" }), (at) => at],
    ["a word", () => ({ "retry-after": "later" }), (at) => at],
  ]) {
    const name = alone();
    test(`given as ${form} is never cut short`, async () => {
      a.play(({ at }) => limited(headers(at)), { text: "ok" });
      assert.equal((await chat(name)).status, 200);
      assert.ok(a.requests[1].at >= earliest(a.requests[0].at));
    });
  }

  const [single, chain] = [alone(), route([model(a, "openai-chat"), model(b, "openai-chat")])];
  test("of hours is passed on, or passed over", async () => {
    a.play(limited({ "retry-after": "7200" }));
    b.play();
    const reply = await chat(single);
    assert.deepEqual([reply.status, reply.headers.get("retry-after"), a.requests.length], [429, "7200", 1]);
    assert.deepEqual([(await chat(chain)).status, b.requests.length], [200, 1]);
  });
});

describe("the provider's key goes in one header and nowhere else", () => {
  const echo = { message: `rejected ${PROVIDER_KEY}` };
  for (const protocol of protocols) {
    for (const [fault, step] of Object.entries({
      "a 401": { status: 401, error: echo },
      "a reset": { reset: true },
      "an error event": { text: "one two", errorAfter: 1, error: echo },
    })) {
      const name = route([model(a, protocol)]);
      test(`${protocol}, ${fault}`, async () => {
        a.play(step);
        const reply = await chat(name, { stream: true });
        assert.equal(reply.status, step.errorAfter ? 200 : 502);
        const { headers, path, text } = a.requests[0];
        assert.equal(Object.values(headers).filter((value) => value.includes(PROVIDER_KEY)).length, 1);
        const audit = await settled("/audit", (page) => page);
        const seen = [
          path,
          text,
          reply.text,
          [...reply.headers],
          await runOf(reply),
          audit,
          (await gateway()).log,
        ];
        assert.ok(!JSON.stringify(seen).includes(PROVIDER_KEY));
      });
    }
  }
});
