// What fairlead-server does with sockets: TLS, HTTP/2 and proxies. On workerd, the runtime does this.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer as createHttpServer, request } from "node:http";
import http2 from "node:http2";
import { connect } from "node:net";
import { test } from "node:test";
import { createServer as createTlsServer } from "node:tls";
import { makeCertificate } from "../support/certificate.mjs";
import { eventually, startGateway } from "../support/gateway.mjs";
import { nativeOnly } from "../support/host.mjs";
import { scratch } from "../support/process.mjs";
import { startProvider } from "../support/provider.mjs";
import { CHAT, hello, rig } from "./support.mjs";

async function listen(t, server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  return server.address().port;
}

function splice(socket, port) {
  const onward = connect(port, "127.0.0.1").on("error", () => socket.destroy());
  socket
    .on("error", () => onward.destroy())
    .pipe(onward)
    .pipe(socket);
}

/** One provider, as the vendors `plain` and, behind TLS, `secure`. */
async function secureProvider(t) {
  const provider = await startProvider();
  t.after(() => provider.close());
  const { cert, key, certFile } = makeCertificate(scratch());
  const front = createTlsServer({ cert, key }, (socket) => splice(socket, new URL(provider.url).port));
  const port = await listen(t, front);
  const vendors = {
    plain: provider.vendor("openai-chat"),
    secure: provider.vendor("openai-chat", { baseUrl: `https://127.0.0.1:${port}/v1` }),
  };
  async function start(env) {
    const gateway = await startGateway({ catalog: { vendors, defaults: { transientRetries: 0 } }, env });
    t.after(() => gateway.close());
    return (vendor) => gateway.post(CHAT, hello({ model: `${vendor}/m` }));
  }
  return { provider, port, certFile, start };
}

test("a provider's certificate is checked against the system's roots", nativeOnly, async (t) => {
  const { provider, certFile, start } = await secureProvider(t);
  const refused = await (await start({}))("secure");
  assert.equal(refused.status, 502);
  assert.match((await refused.json()).error.message, /certificate/);
  assert.equal(provider.requests.length, 0);
  assert.equal((await (await start({ SSL_CERT_FILE: certFile }))("secure")).status, 200);
});

test("calls go through the proxy that the environment names", nativeOnly, async (t) => {
  const { provider, port, certFile, start } = await secureProvider(t);
  const seen = [];
  const note = ({ method, url, headers }) => seen.push([method, url, headers["proxy-authorization"]]);
  const proxy = createHttpServer((incoming, response) => {
    note(incoming);
    const { method, headers } = incoming;
    const onward = request(provider.url + CHAT, { method, headers, agent: false });
    incoming.pipe(onward).on("response", (reply) => reply.pipe(response.writeHead(200, reply.headers)));
  }).on("connect", (incoming, socket) => {
    note(incoming);
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    splice(socket, port);
  });
  const url = `http://ann:secret@127.0.0.1:${await listen(t, proxy)}`;
  const env = { SSL_CERT_FILE: certFile, HTTPS_PROXY: url, http_proxy: url };

  const ask = await start(env);
  assert.deepEqual([(await ask("plain")).status, (await ask("secure")).status], [200, 200]);
  const basic = `Basic ${btoa("ann:secret")}`;
  assert.deepEqual(seen.splice(0), [
    ["POST", provider.url + CHAT, basic],
    ["CONNECT", `127.0.0.1:${port}`, basic],
  ]);
  assert.equal(provider.requests[1].headers["proxy-authorization"], undefined);

  const askDirectly = await start({ ...env, NO_PROXY: "127.0.0.1" });
  assert.deepEqual([(await askDirectly("secure")).status, seen], [200, []]);
});

function sendOverHttp2(t, gateway, body, ca) {
  const session = http2.connect(gateway.url, { ca }).on("error", () => {});
  t.after(() => session.destroy());
  const headers = { ":method": "POST", ":path": CHAT, authorization: `Bearer ${gateway.key}` };
  return session.request(headers).setEncoding("utf8").end(JSON.stringify(body));
}

test(
  "over HTTP/2, a stream is served, and a reset stream closes its provider's call",
  nativeOnly,
  async (t) => {
    const { provider, gateway } = await rig(t);
    const events = await sendOverHttp2(t, gateway, hello({ stream: true })).toArray();
    assert.match(events.join(""), /"ok".*\[DONE\]/s);

    provider.play({ delayMs: 600_000 });
    const stream = sendOverHttp2(t, gateway, hello());
    const call = await provider.received();
    stream.close(http2.constants.NGHTTP2_CANCEL);
    assert.equal((await call.closed).early, true);
  },
);

test("it serves HTTPS, and takes up a renewed certificate", nativeOnly, async (t) => {
  const folder = scratch();
  const { cert, certFile, keyFile } = makeCertificate(folder);
  const { gateway } = await rig(t, { args: [`--tls-cert=${certFile}`, `--tls-key=${keyFile}`] });
  const ask = async (ca) => JSON.parse((await sendOverHttp2(t, gateway, hello(), ca).toArray()).join(""));
  assert.equal((await ask(cert)).choices[0].message.content, "ok");

  const renewed = makeCertificate(folder).cert;
  await eventually(() => ask(renewed));
  await assert.rejects(ask(cert));
});

test(
  "a client that closes its connection in good order ends a call that is not streamed",
  nativeOnly,
  async (t) => {
    const { provider, gateway } = await rig(t);
    provider.play({ delayMs: 600_000 });
    const headers = { authorization: `Bearer ${gateway.key}` };
    const sent = request(gateway.url + CHAT, { method: "POST", agent: false, headers }).on("error", () => {});
    sent.end(JSON.stringify(hello()));
    const call = await provider.received();
    sent.socket.end();
    assert.equal((await call.closed).early, true);
    await eventually(async () =>
      assert.equal((await gateway.admin("/runs?status=cancelled")).data.length, 1),
    );
  },
);

test("the memory bound follows its setting, and is the whole process's", nativeOnly, async (t) => {
  const { provider, gateway } = await rig(t, { args: ["--max-in-flight-mb=1"] });
  const large = hello({ messages: [{ role: "user", content: "x".repeat(600_000) }] });
  const held = Promise.withResolvers();
  provider.play(() => held.promise);
  const first = gateway.post(CHAT, large);
  await provider.received();
  // Its new connection goes to the other thread.
  const shed = await gateway.post(CHAT, large);
  assert.deepEqual([shed.status, (await shed.json()).error.code], [503, "overloaded"]);
  held.resolve({ text: "ok" });
  assert.equal((await first).status, 200);
  assert.equal((await gateway.post(CHAT, large)).status, 200);
});
