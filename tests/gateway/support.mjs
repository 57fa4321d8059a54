import { execFileSync } from "node:child_process";
import { globSync, readFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { startGateway } from "../support/gateway.mjs";
import { root, scratch } from "../support/process.mjs";
import { startProvider } from "../support/provider.mjs";

export const CHAT = "/v1/chat/completions";
export const hello = (more) => ({ model: "chat", messages: [{ role: "user", content: "hi" }], ...more });
export const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));

/** A gateway whose route `chat` is the model `m` at a provider, at $2 in and $10 out. Both end with the test. */
export async function rig(test, options = {}) {
  const { protocol = "openai-chat", price = { input: 2, output: 10 }, route, catalog, ...more } = options;
  const provider = await startProvider();
  test.after(() => provider.close());
  const model = (apiName) => ({ offerings: [{ vendor: "lab", apiName, price }] });
  const whole = {
    vendors: { lab: provider.vendor(protocol) },
    models: { m: model("api-m"), spare: model("api-spare") },
    routes: { chat: { models: ["m"], transientRetries: 0, ...route } },
    ...catalog,
  };
  const gateway = await startGateway({ catalog: whole, ...more });
  test.after(() => gateway.close());
  return { provider, gateway, catalog: whole };
}

/** Sends a chat request. Its `reset` drops the connection, as a client that has crashed does. */
export function connect(gateway, body, instance = 0) {
  const headers = { authorization: `Bearer ${gateway.key}` };
  const sent = request(gateway.urls[instance] + CHAT, { method: "POST", agent: false, headers });
  const firstBytes = new Promise((resolve) => {
    sent.on("response", (response) => response.on("error", resolve).once("data", resolve));
  });
  sent.on("error", () => {}).end(JSON.stringify(body));
  return { firstBytes, reset: () => sent.socket.resetAndDestroy() };
}

/** Starts a gateway on a copy of the state folder that tests/fixtures/README.md describes. */
export async function onReleasedState(test, prepare = () => {}) {
  const folder = scratch();
  execFileSync("tar", ["-xzf", join(root, "tests/fixtures/state-0.1.0.tar.gz")], { cwd: folder });
  const expected = JSON.parse(readFileSync(join(folder, "expected.json"), "utf8"));
  const state = join(folder, "state");
  prepare({ state });
  const provider = await startProvider();
  test.after(() => provider.close());
  const catalog = { ...expected.catalog, vendors: { lab: provider.vendor("openai-chat") } };
  const gateway = await startGateway({ catalog, state });
  test.after(() => gateway.close());
  return { gateway, expected };
}

export async function everyPage(gateway, path) {
  const items = [];
  for (let cursor = ""; cursor !== null; ) {
    const page = await gateway.admin(`${path}&cursor=${cursor}`);
    items.push(...page.data);
    cursor = page.nextCursor;
  }
  return items;
}

/** Runs `use` on the database of each of a stopped gateway's objects that has this role. */
export function inStorage(gateway, role, use) {
  return globSync(`${gateway.state}/**/*.sqlite`).flatMap((path) => {
    const database = new DatabaseSync(path);
    try {
      const isOurs = database.prepare("SELECT 1 FROM sqlite_master WHERE name = 'versions'").get();
      return isOurs && database.prepare("SELECT 1 FROM versions WHERE role = ?").get(role)
        ? [use(database)]
        : [];
    } finally {
      database.close();
    }
  });
}
