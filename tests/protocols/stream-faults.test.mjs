// Streams that are cut, stalled, corrupt or abandoned, in every pairing of protocols, through the gateway.
import assert from "node:assert/strict";
import { once } from "node:events";
import { connect } from "node:net";
import { describe, test } from "node:test";
import { CLIENT_KEY } from "../support/gateway.mjs";
import { protocols } from "../support/provider.mjs";
import {
  a,
  ask,
  b,
  clientProtocols,
  eachPairing,
  gateway,
  model,
  paths,
  post,
  route,
  runOf,
  settled,
} from "./routes.mjs";
import { hello } from "./vendor-sdks.mjs";

const fallback = (protocol, settings) => route([model(a, protocol), model(b, protocol)], settings);
const streamed = (client, name) => post(client, { ...hello[client](name), stream: true });
const piece = (content, finish_reason) =>
  `data: ${JSON.stringify({ choices: [{ index: 0, delta: { role: "assistant", content }, finish_reason }] })}\n\n`;
const END = `${piece(undefined, "stop")}data: [DONE]\n\n`;
const ENDINGS = /\[DONE\]|"finish_reason":"|message_stop|response\.completed/;

/** The text came, then an error as the last event, and nothing that says the answer was whole. */
function assertBroken({ status, text }, said, why) {
  assert.equal(status, 200);
  assert.ok(text.includes(said), text);
  assert.match(text.trim().split("\n").at(-1), new RegExp(`"error".*${why}`));
  assert.doesNotMatch(text, ENDINGS);
  const numbers = Array.from(text.matchAll(/"sequence_number":(\d+)/g), ([, number]) => Number(number));
  assert.deepEqual(numbers, [...numbers.keys()]);
  assert.equal(b.requests.length, 0);
}

describe("any line ending is read, also when split between writes", () => {
  for (const client of clientProtocols) {
    const name = route([model(a, "openai-chat")]);
    test(client, async () => {
      for (const ending of ["\r\n", "\n", "\r"]) {
        a.play({
          raw: `: idle\n\n${piece("a")}${piece("b")}${END}`.replaceAll("\n", ending).split(/(?<=\r)/),
        });
        const { text, stop } = await ask(client, hello[client](name), true);
        assert.equal(text, "ab");
        assert.match(stop, /^(stop|completed|end_turn)$/);
      }
    });
  }
});

eachPairing("a cut stream ends in an error, and no other answer is appended", (client, protocol) => {
  const name = fallback(protocol);
  return async () => {
    a.play({ text: ["The total is 4", "2"], cutAfter: 1 });
    b.play();
    const reply = await streamed(client, name);
    assertBroken(reply, "The total is 4", "stream_cut");
    const run = await runOf(reply);
    assert.deepEqual([run.status, run.incomplete], ["failed", true]);
    await assert.rejects(ask(client, hello[client](name), true), /ended before/);
  };
});

eachPairing("a stalled stream ends at the idle limit and is closed", (client, protocol) => {
  const name = fallback(protocol, { idleTimeoutMs: 200 });
  return async () => {
    a.play({ text: ["one", "two"], stallAfter: 1 });
    b.play();
    assertBroken(await streamed(client, name), "one", "ETIMEDOUT");
    assert.equal((await a.requests[0].closed).early, true);
  };
});

eachPairing("an error after some text reaches the client as an error", (client, protocol) => {
  const name = fallback(protocol);
  return async () => {
    a.play({ text: ["one", "two"], errorAfter: 1, error: { message: "backend gone" } });
    b.play();
    assertBroken(await streamed(client, name), "one", "backend gone");
  };
});

eachPairing("an error after a harmless opening moves on unseen", (client, protocol) => {
  const name = fallback(protocol);
  return async () => {
    a.play({
      text: "never",
      model: "from-a",
      errorAfter: 0,
      error: { status: 429, code: "insufficient_quota" },
    });
    b.play({ text: "from B" });
    const reply = await streamed(client, name);
    assert.doesNotMatch(reply.text, /from-a|insufficient_quota/);
    assert.equal((await runOf(reply)).attempts.length, 2);
    assert.equal((await ask(client, hello[client](name), true)).text, "from B");
  };
});

describe("a corrupt event", () => {
  const corrupt = { raw: [piece("one"), 'data: {"choi\n\n', END], stallAfter: 3 };
  for (const client of clientProtocols) {
    const name = fallback("openai-chat");
    test(`ends the stream of a ${client} client, and is not forwarded`, async () => {
      a.play(corrupt);
      b.play();
      const reply = await streamed(client, name);
      assertBroken(reply, "one", "malformed_event");
      assert.doesNotMatch(reply.text, /"choi\n/);
      assert.equal((await a.requests[0].closed).early, true);
    });
  }

  for (const [fault, step] of Object.entries({ corrupt, stalled: { raw: piece("one"), stallAfter: 1 } })) {
    const name = fallback("openai-chat", { outputType: "number", idleTimeoutMs: 200 });
    test(`or a stall is discarded while validated output is collected: ${fault}`, async () => {
      a.play(step);
      b.play({ text: "42" });
      assert.equal((await ask("openai-chat", hello["openai-chat"](name), true)).text, "42");
    });
  }
});

describe("a client that leaves before the headers takes the provider's call with it", () => {
  for (const [index, protocol] of protocols.entries()) {
    for (const stream of [false, true]) {
      const client = clientProtocols[index % clientProtocols.length];
      const name = fallback(protocol);
      test(`${client} to ${protocol}, ${stream ? "streamed" : "whole"}`, async () => {
        a.play({ delayMs: 30_000 });
        b.play();
        const body = JSON.stringify({ ...hello[client](name), stream });
        const socket = connect(new URL((await gateway()).url).port, "127.0.0.1");
        await once(socket, "connect");
        const headers = `host: 127.0.0.1\r\nauthorization: Bearer ${CLIENT_KEY}\r\ncontent-length: ${body.length}`;
        socket.write(`POST ${paths[client]} HTTP/1.1\r\n${headers}\r\n\r\n${body}`);
        const request = await a.received();
        socket.resetAndDestroy();
        assert.equal((await request.closed).early, true);
        const run = await settled("/runs", ({ data }) => data.find((run) => run.prompt === name));
        assert.deepEqual([run.status, a.requests.length, b.requests.length], ["cancelled", 1, 0]);
      });
    }
  }
});
