import assert from "node:assert/strict";
import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { test } from "node:test";
import { createEngine } from "fairlead";
import { readStream } from "fairlead/client";
import { loadCatalog } from "fairlead/node";
import { createApp } from "./app.ts";

const lookup = { toolCalls: [{ name: "find_order", arguments: { id: "A-7" } }] };
const script = {
  "claude-haiku-4-5": [{ json: { team: "shipping", urgent: false } }],
  "claude-sonnet-5": [{ when: "Tuesday", text: "It arrives on Tuesday." }, lookup],
};

test("the agent looks an order up", async (t) => {
  const catalog = { ...(await loadCatalog()), vendors: { anthropic: { script } } };
  const app = createApp(await createEngine({ catalog })).listen(0, "127.0.0.1");
  t.after(() => app.close());
  await once(app, "listening");
  const url = `http://127.0.0.1:${(app.address() as AddressInfo).port}`;
  let answer = "";
  for await (const event of readStream(fetch(url, { method: "POST", body: "Where is A-7?" })))
    if (event.type === "text") answer += event.text;
  assert.equal(answer, "It arrives on Tuesday.");
});
