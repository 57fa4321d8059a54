// A gateway on workerd in front of two loopback providers, A and B.
import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { CLIENT_KEY, eventually, startGateway } from "../support/gateway.mjs";
import { protocols, startProvider } from "../support/provider.mjs";
import { send } from "./vendor-sdks.mjs";

export const clientProtocols = ["openai-chat", "openai-responses", "anthropic"];
export const paths = {
  "openai-chat": "/v1/chat/completions",
  "openai-responses": "/v1/responses",
  anthropic: "/v1/messages",
};
export const PROVIDER_KEY = "FAKE-canary-7731";

export const a = await startProvider();
export const b = await startProvider();

const usualPrice = { input: 2, output: 10, cacheWrite: 2.5, cacheRead: 0.2 };
const apiNames = { gemini: "gemini-3-test", anthropic: "claude-test", bedrock: "anthropic.claude-test" };
const catalog = { vendors: {}, models: {}, routes: {}, prompts: {}, records: { enabled: true } };
let started;

/** Adds a model at `provider`. Each has a vendor of its own, so that no test meets another's open circuit. */
export function model(provider, protocol, { price = usualPrice, ...settings } = {}) {
  const name = `m${Object.keys(catalog.models).length}`;
  catalog.vendors[`v${name}`] = provider.vendor(protocol, { apiKeyEnv: "PROVIDER_KEY" });
  const offering = { vendor: `v${name}`, apiName: apiNames[protocol] ?? "gpt-test", price };
  catalog.models[name] = { offerings: [offering], ...settings };
  return name;
}

/** Adds a route. All must be added before the first test runs. */
export function route(models, settings) {
  const name = `r${Object.keys(catalog.routes).length}`;
  catalog.routes[name] = { models, retryDelayMs: 1, ...settings };
  return name;
}

export function prompt(spec) {
  const name = `p${Object.keys(catalog.prompts).length}`;
  catalog.prompts[name] = spec;
  return name;
}

/** A test for each client protocol with each provider protocol. `prepare` adds routes and returns the test. */
export function eachPairing(title, prepare) {
  describe(title, () => {
    for (const client of clientProtocols) {
      for (const protocol of protocols) test(`${client} to ${protocol}`, prepare(client, protocol));
    }
  });
}

export function gateway() {
  started ??= startGateway({ catalog, env: { PROVIDER_KEY } });
  return started;
}

after(async () => {
  await (await started)?.close();
  await Promise.all([a.close(), b.close()]);
});

/** Through the client protocol's official SDK. */
export async function ask(client, body, stream) {
  return send[client]((await gateway()).url, body, stream, CLIENT_KEY);
}

/** Without an SDK, to see the very bytes. */
export const post = (client, body) => postTo(paths[client], body);

export const runPrompt = (name, data) => postTo(`/v1/prompts/${name}/run`, { data });

async function postTo(path, body) {
  const response = await (await gateway()).post(path, body);
  return { status: response.status, headers: response.headers, text: await response.text() };
}

/** What `pick` finds at an admin route. Records are saved after the reply, so it may take a few looks. */
export const settled = (path, pick) =>
  eventually(async () => {
    const found = pick(await (await gateway()).admin(path));
    assert.ok(found && found.status !== "running", `nothing final at ${path}`);
    return found;
  });

export const runOf = ({ headers }) => settled(`/runs/${headers.get("x-fairlead-run-id")}`, (run) => run);
