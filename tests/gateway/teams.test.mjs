// A team's life on the built gateway, with the official SDKs as its clients.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { eventually } from "../support/gateway.mjs";
import { CHAT, connect, hello, rig } from "./support.mjs";

/** It refuses its first post. */
async function startWebhook(t) {
  const posts = [];
  const server = createServer(async (request, response) => {
    posts.push(await json(request));
    response.writeHead(posts.length === 1 ? 503 : 200).end();
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  return { posts, url: `http://127.0.0.1:${server.address().port}/hook` };
}

test("a team that is added while the gateway runs", async (t) => {
  const webhook = await startWebhook(t);
  const { provider, gateway } = await rig(t, {
    catalog: { gateway: { alertWebhookEnv: "ALERT_URL" } },
    env: { ALERT_URL: webhook.url },
    instances: 2,
  });
  const putBudget = (body) => gateway.admin("/budgets/search", { method: "PUT", body });
  await putBudget({ ceilingUsd: 100, period: "month" });
  const terms = { name: "search", budget: "search", requestsPerMinute: 100, tokensPerMinute: 100_000 };
  const { key, id } = await gateway.admin("/keys", { method: "POST", body: terms });
  const get = (path, as = key) => gateway.post(path, undefined, { method: "GET", key: as });

  await t.test("sees its limits in each SDK's spelling", async () => {
    const openai = new OpenAI({ baseURL: `${gateway.urls[0]}/v1`, apiKey: key });
    const tagged = { headers: { "x-fairlead-tags": "app.name=docs" } };
    const chat = await openai.chat.completions.create(hello({ user: "=1+1" }), tagged).withResponse();
    assert.equal(chat.response.headers.get("x-ratelimit-remaining-requests"), "99");

    const anthropic = new Anthropic({ baseURL: gateway.urls[1], apiKey: key });
    const body = hello({ max_tokens: 50, metadata: { user_id: "user-2" } });
    const { headers } = (await anthropic.messages.create(body).withResponse()).response;
    assert.equal(headers.get("anthropic-ratelimit-tokens-limit"), "100000");
    assert.ok(Date.parse(headers.get("anthropic-ratelimit-requests-reset")) > 0);
  });

  await t.test("has its spend reported by user and tag", async () => {
    await eventually(async () => {
      const csv = await get(
        "/admin/stats?groupBy=user,tag:app.name&budget=search&format=csv",
        gateway.adminKey,
      );
      const rows = (await csv.text()).trim().split("\r\n");
      const starts = rows.map((row) => row.split(",").slice(0, 3).join());
      assert.deepEqual(starts, ["user,tag:app.name,runs", `"'=1+1","docs",1`, `"user-2","",1`]);
    });
    assert.equal((await gateway.admin("/runs?tag:app.name=docs")).data.length, 1);
    const { spentUsd } = await (await get("/v1/budget")).json();
    assert.ok(spentUsd > 0);
    const periods = await (await get("/v1/budget/periods?by=day")).json();
    assert.ok(periods.data[0].spentUsd > 0);
  });

  await t.test("is held to its requests in flight, until their client leaves", async () => {
    const single = await gateway.admin("/keys", { method: "POST", body: { name: "one", maxConcurrent: 1 } });
    const status = async () => (await gateway.post(CHAT, hello(), { key: single.key, instance: 1 })).status;
    provider.play({ text: ["a", "b"], stallAfter: 1 }, { text: "hi" });
    const stream = connect({ ...gateway, key: single.key }, hello({ stream: true }));
    await stream.firstBytes;
    assert.equal(await status(), 429);
    stream.reset();
    await eventually(async () => assert.equal(await status(), 200));
  });

  await t.test("is stopped everywhere by a lower ceiling, and one alert says so", async () => {
    await putBudget({ ceilingUsd: 1e-9, period: "month", alertAt: [1] });
    for (const instance of [0, 1])
      await eventually(async () =>
        assert.equal((await gateway.post(CHAT, hello(), { key, instance })).status, 402),
      );
    await eventually(() => assert.equal(webhook.posts.length, 2));
    assert.deepEqual(webhook.posts[1], webhook.posts[0]);
    assert.match(webhook.posts[0].text, /`search` has run out/);

    await gateway.admin(`/keys/${id}`, {
      method: "PATCH",
      body: { budget: null, ownBudget: { ceilingUsd: 5 } },
    });
    await gateway.admin("/budgets/search", { method: "DELETE" });
    assert.equal((await gateway.post(CHAT, hello(), { key })).status, 200);
  });
});
