import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually } from "../support/gateway.mjs";
import { workerOnly } from "../support/host.mjs";
import { CHAT, hello, rig } from "./support.mjs";

// An exception through an import that does not catch ends the instance as a panic would. `?trap` has that
// happen at once, and `/arm` in an object's next write of spend, halfway through its transaction.
// `?terminate` ends the script from within wasm, as Cloudflare does at its CPU limit.
const entry = `import { createGateway, FairleadState as State } from "./gateway.js";
  import catalog from "./catalog.txt";
  const gateway = createGateway(catalog);
  const trap = () => { throw new Error("on purpose"); };
  let isArmed = false;
  export class FairleadState extends State {
    constructor(state, env) {
      super(state, env);
      const { sql } = state.storage, exec = sql.exec.bind(sql), { encodeInto } = TextEncoder.prototype;
      sql.exec = (statement, ...parameters) => {
        if (!isArmed || !statement.includes("INTO spend")) return exec(statement, ...parameters);
        isArmed = false;
        TextEncoder.prototype.encodeInto = () => { TextEncoder.prototype.encodeInto = encodeInto; trap(); };
        throw new Error("reading this message traps: é");
      };
    }
  }
  export default { fetch(request, env, context) {
    const { now } = Date;
    if (request.url.endsWith("/models?trap")) Date.now = () => { Date.now = now; trap(); };
    if (request.url.endsWith("/models?terminate")) Date.now = () => { Date.now = now; context.abort(); };
    isArmed ||= request.url.endsWith("/arm");
    return gateway.fetch(request, { ...env, ASSETS: undefined }, context);
  } };`;

test("a trap", workerOnly, async (t) => {
  const catalog = { budgets: { team: { ceilingUsd: 1 } } };
  const { provider, gateway } = await rig(t, { entry, route: { budget: "team", maxTokens: 50 }, catalog });
  const crashes = async (sending) => {
    const response = await sending;
    assert.deepEqual([response.status, (await response.json()).error.code], [500, "engine_crashed"]);
  };
  const books = async () => {
    const { spentUsd, reservedUsd } = await gateway.admin("/budgets/team");
    return [spentUsd, reservedUsd];
  };

  await t.test("fails the requests in flight and keeps their holds, and the next one works", async () => {
    provider.play({ text: "one two", stallAfter: 1 }, { delayMs: 600_000 }, { text: "ok" });
    const streaming = assert.rejects((await gateway.post(CHAT, hello({ stream: true }))).text());
    const waiting = gateway.post(CHAT, hello());
    await provider.received(2);
    const [, held] = await books();
    await crashes(fetch(`${gateway.url}/v1/models?trap`));
    await Promise.all([streaming, crashes(waiting), ...provider.requests.map((call) => call.closed)]);
    assert.equal((await gateway.post(CHAT, hello())).status, 200);
    assert.deepEqual(await books(), [0.00007, held]);
    await eventually(async () =>
      assert.equal((await gateway.admin("/runs?status=completed")).data.length, 1),
    );
    assert.match(gateway.log, /crashed.*on purpose/);
  });

  await t.test("in an object undoes its transaction", async () => {
    const [, held] = await books();
    await gateway.post("/arm", {});
    await crashes(gateway.post(CHAT, hello()));
    assert.equal((await gateway.post(CHAT, hello())).status, 200);
    const [spent, reserved] = await books();
    assert.deepEqual([spent, reserved > held], [0.00014, true]);
  });
});

test("a termination that nothing can catch", workerOnly, async (t) => {
  const { provider, gateway } = await rig(t, { entry });
  const terminate = () => fetch(`${gateway.url}/v1/models?terminate`).then((reply) => reply.text(), String);

  await t.test("breaks off other clients' streams, with no new request to notice it", async () => {
    provider.play({ text: Array(2000).fill("on "), paceMs: 50 });
    const streaming = assert.rejects((await gateway.post(CHAT, hello({ stream: true }))).text());
    await terminate();
    await Promise.all([streaming, provider.requests[0].closed]);
    assert.match(gateway.log, /crashed.*terminated/);
  });

  await t.test("costs the next request nothing, each time", async () => {
    provider.play({ text: "ok" });
    for (let round = 0; round < 3; round++) {
      await terminate();
      assert.equal((await gateway.post(CHAT, hello())).status, 200);
    }
    await eventually(async () => assert.ok((await gateway.admin("/stats")).total.runs >= 1));
  });
});
