import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { eventually } from "../support/gateway.mjs";
import { CHAT, everyPage, hello, rig, times } from "./support.mjs";

test("an issued key", async (t) => {
  const { provider, gateway } = await rig(t, {
    catalog: { budgets: { tiny: { ceilingUsd: 1e-6 } } },
    instances: 2,
  });
  const issue = (body) => gateway.admin("/keys", { method: "POST", body: { name: "app", ...body } });
  const call = async (key, { instance, ...body } = {}) => {
    const response = await gateway.post(CHAT, hello(body), { key, instance });
    return [response.status, (await response.json()).error?.message];
  };

  await t.test("works on every isolate, and is neither listed nor stored", async () => {
    const { key, id, hint } = await issue();
    assert.deepEqual([(await call(key))[0], (await call(key, { instance: 1 }))[0]], [200, 200]);
    assert.ok(key.endsWith(hint));
    const listed = await gateway.admin("/keys");
    assert.deepEqual(
      listed.data.map((key) => key.id),
      [id],
    );
    const stored = globSync(`${gateway.state}/**/*.sqlite*`)
      .map((path) => readFileSync(path, "latin1"))
      .join();
    assert.ok(stored.includes(id));
    assert.ok(!(stored + JSON.stringify(listed) + gateway.log).includes(key.slice(4, -4)));
    assert.equal((await gateway.post("/admin/keys", undefined, { method: "GET", key })).status, 401);
  });

  await t.test("is refused at once where it was revoked, and soon everywhere", async () => {
    const { key, id } = await issue();
    await times(2, (instance) => call(key, { instance }));
    assert.ok((await gateway.admin(`/keys/${id}`, { method: "DELETE" })).revokedAt > 0);
    assert.deepEqual(await call(key), [401, "this key has been revoked"]);
    await eventually(async () => assert.equal((await call(key, { instance: 1 }))[0], 401));
    await assert.rejects(gateway.admin("/keys/key_0", { method: "DELETE" }), /404/);
  });

  await t.test("expires, and can be given more time", async () => {
    const { key, id } = await issue({ expiresAt: Date.now() + 3_600_000 });
    await gateway.admin(`/keys/${id}`, { method: "PATCH", body: { expiresAt: "2020-01-01T00:00:00Z" } });
    assert.deepEqual(await call(key), [401, "this key has expired"]);
    for (const expiresAt of [Date.now() + 3_600_000, null]) {
      assert.equal(
        (await gateway.admin(`/keys/${id}`, { method: "PATCH", body: { expiresAt } })).expiresAt,
        expiresAt,
      );
      assert.equal((await call(key))[0], 200);
    }
  });

  await t.test("carries its budget, routes and effort ceiling", async () => {
    assert.equal((await call((await issue({ budget: "tiny" })).key))[0], 402);
    const { key } = await issue({ routes: ["chat"], effortCeiling: "low" });
    assert.equal((await call(key, { model: "m" }))[0], 403);
    provider.play();
    await call(key, { reasoning_effort: "high" });
    assert.equal(provider.requests[0].body.reasoning_effort, "low");
  });

  await t.test("is refused with the place when its terms are wrong", async () => {
    await assert.rejects(issue({ budget: "tine" }), /400.*budget: .*did you mean `tiny`/);
    await assert.rejects(issue({ routes: ["chat", "caht"] }), /400.*routes\[1\]/);
    await assert.rejects(issue({ rutes: [] }), /400.*did you mean `routes`/);
    await assert.rejects(issue({ expiresAt: 1_900_000_000 }), /400.*milliseconds/);
    await assert.rejects(issue({ name: "" }), /400.*name/);
  });

  await t.test("is listed by page and by name", async () => {
    const ids = (await times(5, () => issue({ name: "batch" }))).map((key) => key.id);
    const listed = await everyPage(gateway, "/keys?name=batch&limit=2");
    assert.deepEqual(
      listed.map((key) => key.id),
      ids.sort().reverse(),
    );
  });

  await t.test("has one rate limit across isolates and restarts", async () => {
    const { key } = await issue({ requestsPerMinute: 5 });
    const statuses = await times(12, async (index) => (await call(key, { instance: index % 2 }))[0]);
    assert.deepEqual(statuses.sort(), [...Array(5).fill(200), ...Array(7).fill(429)]);
    await gateway.kill();
    await gateway.start();
    const response = await gateway.post(CHAT, hello(), { key });
    const wait = Number(response.headers.get("retry-after"));
    assert.ok(response.status === 429 && wait >= 1 && wait <= 61, `${response.status} ${wait}`);
    assert.equal((await call((await issue({ requestsPerMinute: 5 })).key))[0], 200);
  });
});
