// Connecting to servers and models, and carrying on when one goes down.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { startGateway } from "../support/gateway.mjs";
import {
  button,
  column,
  evaluated,
  field,
  goTo,
  inConnections,
  pickModel,
  sees,
  signIn,
  startRelay,
  startWorkbench,
} from "./workbench.mjs";

const { gateway, visit } = await startWorkbench();

const ANY_ORIGIN = { "access-control-allow-origin": "*", "access-control-allow-headers": "*, authorization" };

async function serve(t, answer) {
  const server = createServer(answer);
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

const listsModels = (headers) => (request, response) => {
  const isFound = request.url === "/v1/models" || request.method === "OPTIONS";
  response.writeHead(isFound ? 200 : 404, headers).end('{"data":[{"id":"house-model"}]}');
};

const fillEndpoint = (page, name, url) =>
  inConnections(page, async (dialog) => {
    await field(dialog, "Name").fill(name);
    await field(dialog, "Base URL").fill(url);
  });

test("Done applies a client key, and a failed Connect keeps the working connection", async (t) => {
  const down = await startRelay(t, gateway);
  down.setUp(false);
  const page = await visit(t);
  await inConnections(page, (dialog) => field(dialog, "Client key").fill(gateway.key));
  await page.getByRole("button", { name: /^Connections/ }).click();
  await field(page, "Gateway URL").fill(down.url);
  await button(page, "Done").click();
  await sees(page.getByRole("alert"), "did not answer");
  await button(page, "Discard and close").click();
  await pickModel(page, 1, "gateway/steady");
  await button(page, "Run").click();
  await sees(column(page, 1), "Reply 1 was not valid");
});

test("an endpoint's missing /v1 or CORS gets a hint, and its models are suggested", async (t) => {
  const page = await visit(t);
  await fillEndpoint(page, "lab", await serve(t, listsModels(ANY_ORIGIN)));
  await fillEndpoint(page, "shy", `${await serve(t, listsModels({}))}/v1`);
  await pickModel(page, 1, "lab/unlisted");
  await pickModel(page, 3, "shy/any");
  await button(page, "Run").click();
  await sees(column(page, 3), "is running, but does not allow this page's origin");
  await button(column(page, 1), "Add /v1").click();
  await column(page, 1).locator(".picker button").click();
  await page.getByRole("option", { name: "lab/house-model" }).waitFor();
});

test("a view that could not load comes back with the gateway, and old figures say so", async (t) => {
  const relay = await startRelay(t, gateway);
  const page = await visit(t, "", { origin: relay.url });
  await sees(column(page, 1), "completed");
  await inConnections(page, (dialog) => field(dialog, "openai key").fill("sk-still-here"));
  relay.setUp(false);
  await goTo(page, "Evaluate");
  await sees(page, "could not start");
  relay.setUp(true);
  await evaluated(page);
  await page.getByRole("button", { name: "Connections 1" }).waitFor();

  await goTo(page, "Operate");
  await signIn(page, gateway.adminKey);
  await goTo(page, "Budgets");
  await sees(page, "% used");
  relay.setUp(false);
  await button(page, "Refresh").click();
  await sees(page.getByRole("alert"), /What is shown is from .* UTC/);
  await sees(page, "% used");
  relay.setUp(true);
  await button(page, "Refresh").click();
  await page.getByRole("alert").waitFor({ state: "detached" });
});

test("a dialog that could not load can be closed, and a column says that its gateway is down", async (t) => {
  const relay = await startRelay(t, gateway);
  const page = await visit(t, "", { origin: relay.url });
  await sees(column(page, 1), "completed");
  await pickModel(page, 1, "gateway/steady");
  await button(page, "Run").click();
  await sees(column(page, 1), "no client key");
  await inConnections(page, (dialog) => field(dialog, "Client key").fill(gateway.key));
  relay.setUp(false);
  await button(page, "Copy as").click();
  await button(page.getByRole("dialog", { name: "That could not be opened" }), "Close").click();
  await button(page, "Run").click();
  await sees(column(page, 1), "Check that the gateway is running");
  relay.setUp(true);
  await button(page, "Copy as").click();
  await page.getByRole("dialog", { name: "Copy as" }).waitFor();
});

test("a gateway with no admin key says so, instead of blaming the key", async (t) => {
  const closed = await startGateway({ catalog: {}, env: { FAIRLEAD_ADMIN_KEY: "" } });
  t.after(() => closed.close());
  const page = await visit(t, "operate", { origin: closed.url });
  await signIn(page, "anything");
  await sees(page.getByRole("alert"), "FAIRLEAD_ADMIN_KEY is not set");
});

test("a model is downloaded when asked for, with progress, and kept", async (t) => {
  const requests = [];
  const rest = Promise.withResolvers();
  const half = Buffer.alloc(2e6, "GGUF");
  const hub = await serve(t, async ({ url }, response) => {
    requests.push(url);
    if (url.endsWith("page.gguf")) return response.writeHead(200, ANY_ORIGIN).end("<html>");
    response.writeHead(200, { ...ANY_ORIGIN, "content-length": half.length * 2 }).write(half);
    await rest.promise;
    response.end(half);
  });
  const page = await visit(t);
  await button(page, "Get a real model").click();
  const download = async (path) => {
    await field(page, "Another GGUF model").fill(hub + path);
    await button(page, "Download").click();
  };
  await download("/page.gguf");
  await sees(page.getByRole("alert"), "not a GGUF file");
  await download("/maker/models/blob/main/Damaged.gguf");
  await page.getByRole("progressbar", { name: "Loading damaged: 2 MB of 4 MB" }).waitFor();
  rest.resolve();
  await sees(page, "Ready, 4 MB");

  await page.reload();
  await button(page, "Add browser/damaged").click();
  await button(page, "Run").click();
  await sees(column(page, 4), "could not be loaded");
  assert.deepEqual(requests, ["/page.gguf", "/maker/models/resolve/main/Damaged.gguf"]);
});
