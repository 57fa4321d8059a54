import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { eventually } from "../support/gateway.mjs";
import { CHAT, hello, rig } from "./support.mjs";

/** Makes one run. `received` gets the headers of each export. */
async function trace(t, headers) {
  const received = [];
  const collector = createServer((request, response) => {
    received.push(request.headers);
    request.resume().on("end", () => response.end("{}"));
  });
  await once(collector.listen(0, "127.0.0.1"), "listening");
  t.after(() => collector.close().closeAllConnections());
  const otlp = { endpoint: `http://127.0.0.1:${collector.address().port}`, headersEnv: "HEADERS" };
  const { gateway, provider } = await rig(t, { catalog: { gateway: { otlp } }, env: { HEADERS: headers } });
  provider.play(() => ({ text: "hello" }));
  assert.equal((await gateway.post(CHAT, hello())).status, 200);
  return { gateway, received };
}

test("a collector gets its headers whole", async (t) => {
  const { received } = await trace(t, "Authorization=Basic%20a:b==, x-team=");
  await eventually(() => assert.equal(received.length, 1));
  assert.deepEqual([received[0].authorization, received[0]["x-team"]], ["Basic a:b==", ""]);
});

for (const [headers, cause] of [
  ["Authorization: Basic canary==", /a header's name may hold only/],
  ["authorization=canary%0Ax-more:1", /the `authorization` header holds a character/],
]) {
  test(`the header ${headers} is neither sent nor logged`, async (t) => {
    const { gateway, received } = await trace(t, headers);
    await eventually(() => assert.match(gateway.log, cause));
    assert.doesNotMatch(gateway.log, /canary/);
    assert.deepEqual(received, []);
  });
}
