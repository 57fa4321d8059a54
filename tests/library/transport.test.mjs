// How calls leave Node: through its dispatcher, unless the program has replaced `fetch`.
import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { brotliCompressSync, deflateSync, gzipSync } from "node:zlib";
import { createEngine } from "fairlead";
import { collect, messages, setup } from "./setup.mjs";

const REPLY = JSON.stringify({ choices: [{ message: { content: "café" }, finish_reason: "stop" }] });

async function engineFor(t, handler, vendor) {
  const server = createServer(handler);
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const baseUrl = `http://127.0.0.1:${server.address().port}/v1`;
  return createEngine({
    catalog: { vendors: { own: { protocol: "openai-chat", baseUrl, ...vendor } } },
    logger() {},
  });
}

test("calls go through the program's global dispatcher, without undici's own time limits", async (t) => {
  const { engine } = await setup(t);
  await engine.chat({ model: "second", messages });
  const dispatch = t.mock.method(globalThis[Symbol.for("undici.globalDispatcher.1")], "dispatch");
  assert.equal((await engine.chat({ model: "second", messages })).text, "from B");
  const { path, headersTimeout, bodyTimeout } = dispatch.mock.calls[0].arguments[0];
  assert.deepEqual([path, headersTimeout, bodyTimeout], ["/v1/chat/completions", 0, 0]);
});

test("a global fetch that is replaced, even after the first call, sees every call as text", async (t) => {
  const { engine, b } = await setup(t);
  await engine.chat({ model: "second", messages });
  const replaced = t.mock.method(globalThis, "fetch", async () => new Response(REPLY));
  assert.equal((await engine.chat({ model: "second", messages })).text, "café");
  assert.deepEqual(JSON.parse(replaced.mock.calls[0].arguments[1].body).messages, messages);
  replaced.mock.restore();
  assert.equal((await engine.chat({ model: "second", messages })).text, "from B");
  assert.equal(b.requests.length, 2);
});

const ENCODED = {
  gzip: gzipSync(REPLY),
  "X-Gzip": gzipSync(REPLY),
  deflate: deflateSync(REPLY),
  "deflate, gzip": gzipSync(deflateSync(REPLY)),
  "UTF-8": REPLY,
  "": REPLY,
};
for (const [encoding, body] of Object.entries(ENCODED)) {
  test(`a reply whose content-encoding is "${encoding}", unasked, is read`, async (t) => {
    const engine = await engineFor(t, (_, response) =>
      response.writeHead(200, { "Content-Encoding": encoding }).end(body),
    );
    assert.equal((await engine.chat({ model: "own/m", messages })).text, "café");
  });
}

test("a reply that is compressed many times over is refused", async (t) => {
  const engine = await engineFor(t, (_, response) =>
    response.writeHead(200, { "content-encoding": Array(6).fill("gzip").join() }).end(REPLY),
  );
  const { error } = await engine.chat({ model: "own/m", messages, maxCalls: 1 });
  assert.match(error.message, /compressed 6 times/);
});

test("a vendor may ask for any coding that fetch reads", async (t) => {
  const engine = await engineFor(
    t,
    ({ headers }, response) =>
      response
        .writeHead(200, { "content-encoding": headers["accept-encoding"] })
        .end(brotliCompressSync(REPLY)),
    { headers: { "Accept-Encoding": "br" } },
  );
  assert.equal((await engine.chat({ model: "own/m", messages })).text, "café");
});

test("a call whose TLS handshake fails costs nothing", async (t) => {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  const engine = await createEngine({
    catalog: { vendors: { own: { baseUrl: `https://127.0.0.1:${server.address().port}/v1` } } },
    logger() {},
  });
  const defaultPricing = { input: 2, output: 10 };
  const result = await engine.chat({ model: "own/m", messages, maxCalls: 1, defaultPricing });
  assert.deepEqual([result.error.class, result.totalCostUsd], ["network", 0], result.error.message);
});

test("early hints are passed over, and one connection serves calls in turn", async (t) => {
  const sockets = new Set();
  const engine = await engineFor(t, (request, response) => {
    sockets.add(request.socket);
    response.writeEarlyHints({ link: "</a.css>; rel=preload" });
    response.end(REPLY);
  });
  for (let call = 0; call < 10; call++)
    assert.equal((await engine.chat({ model: "own/m", messages })).text, "café");
  assert.ok(sockets.size <= 2, `${sockets.size} connections`);
});

test("a slow consumer stops the socket from being read, and loses nothing", async (t) => {
  const [piece, pieces] = ["x".repeat(4000), 10_000];
  const event = (delta, finish_reason) =>
    `data: ${JSON.stringify({ choices: [{ delta, finish_reason }] })}\n\n`;
  let sent = 0;
  const engine = await engineFor(t, async (_, response) => {
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (; sent < pieces; sent++)
      if (!response.write(event({ content: piece }))) await once(response, "drain");
    response.end(`${event({}, "stop")}data: [DONE]\n\n`);
  });
  const stream = engine.stream({ model: "own/m", messages });
  const first = await stream[Symbol.asyncIterator]().next();
  for (let before = -1; before !== sent; await sleep(100)) before = sent;
  assert.ok(sent < pieces, "the provider was read to its end");
  assert.equal(first.value.text.length + (await collect(stream)).text.length, piece.length * pieces);
});

test("each run's callbacks are called in its own caller's async context", async (t) => {
  const [tenant, seen] = [new AsyncLocalStorage(), []];
  const { engine } = await setup(t, { audit: ({ agentId }) => seen.push([agentId, tenant.getStore()]) });
  const call = (agentId) => {
    const onProgress = () => seen.push([agentId, tenant.getStore()]);
    return tenant.run(agentId, () => engine.chat({ model: "second", messages, agentId, onProgress }));
  };
  await Promise.all(["a", "b", "c"].map(call));
  await Promise.all(["d", "e", "f"].map(call));
  await engine.flush();
  assert.equal(new Set(seen.map(([agentId]) => agentId)).size, 6);
  for (const [agentId, store] of seen) assert.equal(store, agentId);
});

const PRICED = { model: "own/m", messages, maxCalls: 1, defaultPricing: { input: 2, output: 10 } };

test("a connection that breaks after the request was sent may be billed", async (t) => {
  const engine = await engineFor(t, (request) => request.socket.destroy());
  const result = await engine.chat(PRICED);
  assert.deepEqual([result.error.class, result.totalCostUsd > 0], ["network", true]);
});

test("a failed fetch is free only if its error shows that it never connected", async () => {
  const failed = (fields) => new TypeError("fetch failed", { cause: Object.assign(new Error(), fields) });
  for (const [error, isBilled, afterMs = 0] of [
    [failed({ code: "ECONNREFUSED" }), false],
    [failed({ code: "UND_ERR_CONNECT_TIMEOUT" }), false],
    [failed({ code: "DEPTH_ZERO_SELF_SIGNED_CERT" }), false],
    [failed({ code: "ETIMEDOUT", errors: [{ code: "ETIMEDOUT", syscall: "connect" }] }), false],
    [failed({ code: "ETIMEDOUT", syscall: "read" }), true],
    [failed({ code: "ECONNRESET" }), true],
    [new Error("error sending request for url (https://dns.test/): connection closed"), true],
    [new Error("error sending request for url (https://a.test/): client error (Connect)"), false],
    [new Error("Network connection lost."), false],
    [new Error("Network connection lost."), true, 300],
    [new TypeError("Failed to fetch"), true],
  ]) {
    const engine = await createEngine({
      catalog: { vendors: { own: { baseUrl: "http://127.0.0.1/v1" } } },
      fetch: async () => {
        if (afterMs > 0) await sleep(afterMs);
        throw error;
      },
      logger() {},
    });
    const result = await engine.chat(PRICED);
    assert.deepEqual(
      [result.error.class, result.totalCostUsd > 0],
      ["network", isBilled],
      result.error.message,
    );
  }
});
