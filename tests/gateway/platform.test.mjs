// What each host gives the engine, and reads from disk, in its own way. They must agree.
import assert from "node:assert/strict";
import { generateKeyPairSync, verify } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { eventually, startGateway } from "../support/gateway.mjs";
import { HOST, nativeOnly } from "../support/host.mjs";
import { root, scratch } from "../support/process.mjs";
import { startProvider } from "../support/provider.mjs";
import { launchGateway } from "./commands.mjs";
import { CHAT, hello, rig } from "./support.mjs";

async function provided(t) {
  const provider = await startProvider();
  t.after(() => provider.close());
  return provider;
}

async function serve(t, files, args = []) {
  const server = launchGateway(t, args, { cwd: scratch(files), env: { APP_KEY: "app" } });
  const [, url] = await server.prints(/listening on (\S+)\n/);
  const headers = { authorization: "Bearer app" };
  return {
    server,
    post: (path, body) => fetch(url + path, { method: "POST", headers, body: JSON.stringify(body) }),
  };
}

const clients = { app: { keyEnv: "APP_KEY" } };

test("a service account's assertion is signed", async (t) => {
  const tokens = (await provided(t)).play({ raw: '{"access_token":"FAKE-token","expires_in":3599}' });
  const provider = await provided(t);
  const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const private_key = privateKey.export({ type: "pkcs8", format: "pem" });
  const vertex = { baseUrl: `${provider.url}/v1beta1/publishers/google`, tokenUrl: `${tokens.url}/token` };
  const env = {
    GOOGLE_SERVICE_ACCOUNT_JSON: JSON.stringify({ client_email: "a@example.test", private_key }),
  };
  const gateway = await startGateway({ catalog: { vendors: { vertex } }, env });
  t.after(() => gateway.close());

  assert.equal((await gateway.post(CHAT, hello({ model: "vertex/gemini-3-test" }))).status, 200);
  const [header, claims, signature] = new URLSearchParams(tokens.requests[0].text)
    .get("assertion")
    .split(".");
  assert.ok(
    verify("sha256", Buffer.from(`${header}.${claims}`), publicKey, Buffer.from(signature, "base64url")),
  );
  assert.equal(provider.requests[0].headers.authorization, "Bearer FAKE-token");
});

test("a provider's gzip is decoded, whole or streamed, and is refused if it is cut short", async (t) => {
  const { provider, gateway } = await rig(t);
  const headers = { "content-encoding": "gzip" };
  const content = Array.from({ length: 9000 }, (_, index) => index).join();
  const whole = gzipSync(JSON.stringify({ choices: [{ message: { content }, finish_reason: "stop" }] }));
  provider.play({ headers, raw: [whole.subarray(0, 5), whole.subarray(5)] });
  assert.equal((await (await gateway.post(CHAT, hello())).json()).choices[0].message.content, content);

  const event = JSON.stringify({ choices: [{ index: 0, delta: { content }, finish_reason: "stop" }] });
  provider.play({ headers, raw: [gzipSync(`data: ${event}\n\ndata: [DONE]\n\n`)] });
  assert.ok((await (await gateway.post(CHAT, hello({ stream: true }))).text()).includes(content));

  provider.play({ headers, raw: [whole.subarray(0, 3000)] });
  assert.equal((await gateway.post(CHAT, hello())).status, 502);
});

test(".env is read as Node reads it", async (t) => {
  const lines = [
    ["A=plain # a comment", "plain"],
    ["  export B = spaced  ", "spaced"],
    ['C="quoted # not a comment" # a comment', "quoted # not a comment"],
    ["D='pa$$w0rd$HOME'", "pa$$w0rd$HOME"],
    ["# E=hidden\nnot an assignment\nE=a=b$A", "a=b$A"],
    ["F=first\nEMPTY=\nF=`second`", "second"],
    ['G=\'{\n  "accessToken": "several-lines"\n}\'', "several-lines"],
  ];
  const provider = await provided(t);
  const names = [..."ABCDEFG"];
  const vendors = Object.fromEntries(
    names.map((name) => [name.toLowerCase(), provider.vendor("openai-chat", { apiKeyEnv: name })]),
  );
  const { post } = await serve(t, {
    "fairlead.json": JSON.stringify({ vendors, clients }),
    ".env": [...lines.map(([line]) => line), "APP_KEY=the-environment-wins"].join("\r\n"),
  });
  for (const name of names) await post(CHAT, hello({ model: `${name.toLowerCase()}/m` }));
  assert.deepEqual(
    provider.requests.map(({ headers }) => headers.authorization),
    lines.map(([, value]) => `Bearer ${value}`),
  );
});

test("prompt files are found in subfolders, hidden ones are not, and time zones have Intl's names", async (t) => {
  const provider = await provided(t);
  const zones = ["America/Chicago", "Europe/Paris", "Asia/Kolkata"];
  const prompt = (zone) => `---\nmodel: lab/m\ntimezone: ${zone}\n---\n{{ _CURRENT_TIME }}`;
  const { post } = await serve(t, {
    "fairlead.json": JSON.stringify({ vendors: { lab: provider.vendor("openai-chat") }, clients }),
    "prompts/.broken.md": "---\n[",
    ...Object.fromEntries(zones.map((zone) => [`prompts/${zone}.MD`, prompt(zone)])),
  });
  for (const timeZone of zones) {
    assert.equal((await post(`/v1/prompts/${encodeURIComponent(timeZone)}/run`, {})).status, 200);
    const label = new Date().toLocaleString("en-US", { timeZone, timeZoneName: "short" }).split(" ").at(-1);
    assert.ok(
      provider.requests.at(-1).body.messages[0].content.endsWith(label),
      provider.requests.at(-1).text,
    );
  }
});

test("the workbench's files are served whole", { skip: !existsSync(join(root, "dist/www")) }, async (t) => {
  const { gateway } = await rig(t);
  const page = await fetch(gateway.url);
  assert.equal(page.headers.get("cross-origin-opener-policy"), "same-origin");
  const [script] = /assets\/[\w.-]+\.js/.exec(await page.text());
  const reply = await fetch(`${gateway.url}/${script}`);
  assert.match(reply.headers.get("cache-control"), /immutable/);
  assert.equal(reply.headers.get("content-encoding"), HOST === "native" ? "gzip" : null);
  assert.equal(await reply.text(), readFileSync(join(root, "dist/www", script), "utf8"));
});

test("the server's log can be JSON lines", nativeOnly, async (t) => {
  const { gateway } = await rig(t, { args: ["--log-format=json"] });
  await gateway.post(CHAT, hello(), { key: "wrong" });
  const { level, category, message } = await eventually(() => JSON.parse(gateway.log));
  assert.deepEqual(
    [level, category, message],
    ["WARN", "gateway", "refused a request with 401 invalid_api_key"],
  );
});
