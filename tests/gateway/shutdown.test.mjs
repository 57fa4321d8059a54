import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { eventually } from "../support/gateway.mjs";
import { nativeOnly } from "../support/host.mjs";
import { scratch } from "../support/process.mjs";
import { startProvider } from "../support/provider.mjs";
import { launchGateway } from "./commands.mjs";
import { CHAT, hello, times } from "./support.mjs";

/** A project whose worst case for a call is over a dollar, and whose real cost is a few millionths. */
async function project(t) {
  const provider = await startProvider();
  t.after(() => provider.close());
  const catalog = {
    vendors: { lab: provider.vendor("anthropic") },
    models: { chat: { vendor: "lab", apiName: "m", price: { input: 2, output: 10 } } },
    defaults: { maxTokens: 128_000 },
    budgets: { team: { ceilingUsd: 50 } },
    clients: { app: { keyEnv: "APP_KEY", budget: "team" } },
  };
  const cwd = scratch({ "fairlead.json": JSON.stringify(catalog) });
  async function serve(...args) {
    const env = { APP_KEY: "app", FAIRLEAD_ADMIN_KEY: "admin" };
    const server = launchGateway(t, args, { cwd, env });
    const [, url] = await server.prints(/listening on (\S+)\n/);
    const send = (path, key, body) =>
      fetch(url + path, {
        method: body ? "POST" : "GET",
        headers: { "x-api-key": key },
        body: JSON.stringify(body),
      });
    const admin = async (path) => (await send(`/admin${path}`, "admin")).json();
    return { server, url, send, admin };
  }
  return { provider, serve };
}

test("on SIGTERM, open streams finish and are charged exactly, and new requests are refused", async (t) => {
  const { provider, serve } = await project(t);
  const { server, send } = await serve();
  const held = Promise.withResolvers();
  provider.play(() => held.promise);
  const streams = times(5, async () => (await send(CHAT, "app", hello({ stream: true }))).text());
  await provider.received(5);

  // As when Ctrl-C has also ended the program that its log was piped to.
  server.child.stderr.destroy();
  const stopped = server.stop();
  await eventually(async () => assert.equal((await send("/readyz", "")).status, 503));
  const refused = await send(CHAT, "app", hello());
  assert.deepEqual([refused.status, (await refused.json()).error.code], [503, "shutting_down"]);
  // An orchestrator may repeat itself.
  server.child.kill("SIGTERM");
  held.resolve({ text: ["one ", "two ", "three"], paceMs: 50 });
  for (const text of await streams) assert.match(text, /three.*\[DONE\]/s);
  assert.equal(await stopped, 0);

  const { admin } = await serve();
  const { spentUsd, reservedUsd, estimatedUsd } = await admin("/budgets/team");
  assert.deepEqual([spentUsd, reservedUsd, estimatedUsd, provider.requests.length], [0.00035, 0, 0, 5]);
  assert.equal((await admin("/runs?status=completed")).data.length, 5);
});

test("what outlasts the drain gets an error that the SDKs raise, and settles at what it used", async (t) => {
  const { provider, serve } = await project(t);
  const { server, url, send } = await serve("--drain=0.2");
  provider.play(({ stream }) => (stream ? { text: ["one ", "two"], stallAfter: 1 } : { delayMs: 600_000 }));
  const openai = new OpenAI({ baseURL: `${url}/v1`, apiKey: "app" });
  const anthropic = new Anthropic({ baseURL: url, apiKey: "app" });
  const streams = [
    await openai.chat.completions.create(hello({ stream: true })),
    await anthropic.messages.create(hello({ stream: true, max_tokens: 128_000 })),
  ];
  const failing = streams.map((stream) => assert.rejects(Array.fromAsync(stream), /shut down/));
  const unstreamed = send(CHAT, "app", hello());
  await provider.received(3);

  assert.equal(await server.stop(), 0);
  await Promise.all(failing);
  assert.equal((await unstreamed).status, 503);

  const { admin } = await serve();
  const { spentUsd, reservedUsd } = await admin("/budgets/team");
  assert.ok(reservedUsd === 0 && spentUsd > 0 && spentUsd < 0.001, `${spentUsd} and ${reservedUsd}`);
  assert.equal((await admin("/stats")).total.spendUsd, spentUsd);
  assert.deepEqual(
    (await admin("/runs")).data.map((run) => run.error.code),
    Array(3).fill("shutting_down"),
  );
});

test("a reply that a slow client has yet to read is given the whole drain", nativeOnly, async (t) => {
  const { provider, serve } = await project(t);
  const { server, send } = await serve("--drain=600");
  const text = "word ".repeat(3_000_000);
  provider.play({ text, usage: { output: 10 } });
  const reply = await send(CHAT, "app", hello());
  const stopped = server.stop();
  // Longer than the grace that follows a drain.
  await sleep(5000);
  assert.equal((await reply.json()).choices[0].message.content.length, text.length);
  assert.equal(await stopped, 0);
});

test("start-up names the keys whose budget is gone", async (t) => {
  const catalog = (budget) => JSON.stringify({ budgets: { [budget]: { ceilingUsd: 1 } } });
  const cwd = scratch({ "before.json": catalog("team"), "after.json": catalog("crew") });
  const serve = (file) =>
    launchGateway(t, [`--catalog=${file}`], { cwd, env: { FAIRLEAD_ADMIN_KEY: "admin" } });
  const before = serve("before.json");
  const [, url] = await before.prints(/listening on (\S+)\n/);
  const body = JSON.stringify({ name: "ci", budget: "team" });
  const { id } = await (
    await fetch(`${url}/admin/keys`, { method: "POST", headers: { "x-api-key": "admin" }, body })
  ).json();
  await before.stop();
  await serve("after.json").prints(
    new RegExp(`key ${id} of \`ci\`: its budget \`team\` is not in the catalog`),
  );
});

test("a second Ctrl-C ends the requests at once, and they are still settled", async (t) => {
  const { provider, serve } = await project(t);
  const { server, send } = await serve("--drain=600");
  provider.play({ text: ["one ", "two"], stallAfter: 1 });
  const stream = await send(CHAT, "app", hello({ stream: true }));
  const pressing = setInterval(() => server.child.kill("SIGINT"), 300);
  assert.match(await stream.text().finally(() => clearInterval(pressing)), /shutting_down/);
  assert.equal(await server.exited, 0);
  assert.equal((await (await serve()).admin("/budgets/team")).reservedUsd, 0);
});
