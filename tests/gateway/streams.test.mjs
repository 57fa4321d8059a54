import assert from "node:assert/strict";
import { request } from "node:http";
import { test } from "node:test";
import { eventually } from "../support/gateway.mjs";
import { CHAT, connect, everyPage, hello, rig, times } from "./support.mjs";

const textOf = (events) => [...events.matchAll(/"content":"(.*?)"/g)].map((match) => match[1]).join("");

test("200 streams of different clients keep to themselves, and those that fail leave the rest running", async (t) => {
  const names = Array.from({ length: 200 }, (_, index) => `client${index}`);
  const clients = Object.fromEntries(names.map((name) => [name, { keyEnv: name }]));
  const env = Object.fromEntries(names.map((name) => [name, `key-of-${name}`]));
  const { provider, gateway } = await rig(t, { catalog: { clients, records: { content: true } }, env });
  const fails = (name) => name.endsWith("7");
  provider.play(async ({ body }) => {
    const name = body.messages[0].content;
    await provider.received(200);
    return { text: Array(10).fill(`${name};`), paceMs: 5, ...(fails(name) && { resetAfter: 3 }) };
  });
  const ids = await times(200, async (index) => {
    const name = names[index];
    const body = hello({ stream: true, messages: [{ role: "user", content: name }] });
    const response = await gateway.post(CHAT, body, { key: env[name] });
    const events = await response.text();
    assert.deepEqual(new Set(events.match(/client\d+/g)), new Set(response.ok ? [name] : []));
    if (fails(name)) assert.match(events, /"error"/);
    else
      assert.deepEqual([textOf(events), events.endsWith("data: [DONE]\n\n")], [`${name};`.repeat(10), true]);
    return response.headers.get("x-fairlead-run-id");
  });
  assert.doesNotMatch(JSON.stringify(provider.requests), /key-of-/);
  await eventually(async () =>
    assert.equal((await everyPage(gateway, "/runs?status=completed")).length, 180),
  );
  for (const [index, id] of ids.entries()) {
    const run = await gateway.admin(`/runs/${id}`);
    assert.deepEqual(new Set(JSON.stringify(run).match(/(key-of-)?client\d+/g)), new Set([names[index]]));
  }
});

test("a provider's socket", async (t) => {
  const routes = {
    chat: { models: ["m", "spare"], budget: "team" },
    hasty: { models: ["m"], timeoutMs: 500, transientRetries: 0 },
  };
  const { provider, gateway } = await rig(t, { catalog: { routes, budgets: { team: { ceilingUsd: 1 } } } });

  const moments = [
    ["before the headers", false, { delayMs: 600_000 }],
    ["before a stream's headers", true, { delayMs: 600_000 }],
    ["mid-stream", true, { text: "one two", stallAfter: 1 }],
  ];
  for (const [index, [moment, stream, step]] of moments.entries()) {
    await t.test(
      `closes when the client leaves ${moment}, and the run is cancelled and settled`,
      async () => {
        provider.play(step);
        const client = connect(gateway, hello({ stream }));
        const call = await provider.received();
        if (step.text) await client.firstBytes;
        client.reset();
        assert.equal((await call.closed).early, true);
        await eventually(async () => {
          assert.equal((await gateway.admin("/runs?status=cancelled")).data.length, index + 1);
          const budget = await gateway.admin("/budgets/team");
          assert.deepEqual([budget.reservedUsd, budget.spentUsd > 0], [0, true]);
        });
        assert.equal(provider.requests.length, 1);
      },
    );
  }

  await t.test("closes on a timeout, which is a 504", async () => {
    provider.play({ delayMs: 600_000 });
    assert.equal((await gateway.post(CHAT, hello({ model: "hasty" }))).status, 504);
    assert.equal((await provider.requests[0].closed).early, true);
  });

  await t.test("that fails before the first content is left unseen", async () => {
    provider.play({ text: "lost", errorAfter: 0 }, { text: "kept" });
    const response = await gateway.post(CHAT, hello({ stream: true }));
    const events = await response.text();
    assert.deepEqual([textOf(events), response.headers.get("x-fairlead-attempts")], ["kept", "2"]);
    assert.doesNotMatch(events, /error/);
  });

  await t.test("that is cut later ends the stream in an error", async () => {
    provider.play({ text: "one two", cutAfter: 1 }, { text: "spliced" });
    const events = await (await gateway.post(CHAT, hello({ stream: true }))).text();
    assert.equal(textOf(events), "one ");
    assert.match(events, /data: \{"error":.*\n\n$/);
  });
});

test("a client that is still uploading is told why it was refused", async (t) => {
  const { provider, gateway } = await rig(t, { catalog: { gateway: { maxRequestBytes: 1_000_000 } } });
  const body = hello({ user: "x".repeat(33 * 1024 * 1024) });
  const chunked = { body: new Blob([JSON.stringify(body)]).stream(), duplex: "half" };
  for (const [options, status] of [
    [{}, 413],
    [chunked, 413],
    [{ key: "wrong" }, 401],
  ]) {
    const response = await gateway.post(CHAT, body, options);
    assert.equal(response.status, status);
    assert.ok((await response.json()).error.message);
  }
  assert.equal(provider.requests.length, 0);
  assert.equal(gateway.log.replace(/^.* refused a request.*\n/gm, ""), "");
});

test("a request of undeclared length is served, and is cancelled when its client leaves", async (t) => {
  const { provider, gateway } = await rig(t);
  const body = JSON.stringify(hello());
  const served = await gateway.post(CHAT, "", { body: new Blob([body]).stream(), duplex: "half" });
  assert.equal((await served.json()).choices[0].message.content, "ok");

  provider.play({ delayMs: 600_000 });
  const headers = { authorization: `Bearer ${gateway.key}`, "transfer-encoding": "chunked" };
  const sent = request(gateway.url + CHAT, { method: "POST", agent: false, headers });
  sent.on("error", () => {}).end(body);
  const call = await provider.received();
  sent.socket.resetAndDestroy();
  assert.equal((await call.closed).early, true);
});
