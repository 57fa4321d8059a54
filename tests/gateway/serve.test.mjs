import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { existsSync, globSync, mkdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { eventually } from "../support/gateway.mjs";
import { HOST, workerOnly } from "../support/host.mjs";
import { root, scratch } from "../support/process.mjs";
import { startProvider } from "../support/provider.mjs";
import { launchGateway } from "./commands.mjs";
import { CHAT, hello } from "./support.mjs";

const serve = (t, cwd, args = [], env = {}) => launchGateway(t, args, { cwd, env });
const urlOf = async (server) => (await server.prints(/listening on (\S+)\n/))[1];
const post = (url, key, body) =>
  fetch(url, { method: "POST", headers: { authorization: `Bearer ${key}` }, body: JSON.stringify(body) });

test("the example gateway needs no key, and its curl line works", async (t) => {
  const catalog = join(root, "examples/gateway/fairlead.yaml");
  const server = serve(t, scratch(), [`--catalog=${catalog}`, "--generate-keys"]);
  const [url, [curl], [, key]] = [
    await urlOf(server),
    await server.prints(/curl .*"\n/),
    await server.prints(/CLIENT_KEY=(\S+)/),
  ];
  assert.match(url, /^http:\/\/127\.0\.0\.1:/);
  const reply = execSync(curl, { stdio: "pipe", env: { PATH: process.env.PATH } });
  assert.equal(JSON.parse(reply).choices[0].message.content, "[scripted] Say hello.");

  const header = async (model, name) => (await post(url + CHAT, key, hello({ model }))).headers.get(name);
  assert.equal(await header("failover", "x-fairlead-attempts"), "2");
  assert.equal(await header("refusal", "x-fairlead-served-by-fallback"), "true");
  const run = async (name, data) => (await post(`${url}/v1/prompts/${name}/run`, key, { data })).json();
  assert.match((await run("capital", { country: "France" })).text, /capital of France/);
  const repaired = await run("repair");
  assert.ok(repaired.success && repaired.repairs.length > 0);

  const page = await fetch(url);
  assert.match(
    page.headers.get("content-type"),
    existsSync(join(root, "dist/www")) ? /text\/html/ : /text\/plain/,
  );
  assert.equal((await fetch(`${url}/assets/..%2f..%2fcli.js`)).status, 404);
});

test("fairlead serve", async (t) => {
  const [folder, provider] = [join(scratch(), 'é "quoted"'), await startProvider()];
  t.after(() => provider.close());
  mkdirSync(folder);
  const catalog = {
    vendors: { lab: provider.vendor("openai-chat", { apiKeyEnv: "LAB_KEY" }) },
    routes: { chat: { models: ["lab/m"] } },
    clients: { app: { keyEnv: "APP_KEY" } },
  };
  writeFileSync(join(folder, "fairlead.json"), JSON.stringify(catalog));
  writeFileSync(join(folder, ".env"), "\uFEFFAPP_KEY=SECRET-app \r\nFAIRLEAD_ADMIN_KEY=SECRET-admin\r\n");
  const env = { LAB_KEY: "SECRET-lab", TMPDIR: scratch() };
  let server = serve(t, folder, [], env);
  let url = await urlOf(server);

  await t.test("takes keys from the environment and .env, and writes none anywhere", async () => {
    assert.equal((await post(url + CHAT, "SECRET-app", hello())).status, 200);
    assert.equal(provider.requests[0].headers.authorization, "Bearer SECRET-lab");
    const files = globSync([".fairlead/**", `${env.TMPDIR}/**`], { cwd: folder }).map((path) =>
      path.startsWith("/") ? path : join(folder, path),
    );
    const written = files
      .filter((path) => statSync(path).isFile())
      .map((path) => readFileSync(path, "latin1"));
    assert.ok(written.length > 0);
    assert.doesNotMatch(written.join() + server.output, /SECRET/);
  });

  await t.test("refuses state that another gateway is using", async () => {
    // As from another container, which has its own temporary folder and its own path to the state.
    const elsewhere = scratch();
    symlinkSync(join(folder, ".fairlead/state"), join(elsewhere, "state"));
    const second = serve(t, folder, [`--state=${elsewhere}/state`], { ...env, TMPDIR: elsewhere });
    assert.equal(await second.exited, 1);
    assert.match(second.output, /another gateway is using/);
  });

  await t.test("lets a request finish when it is stopped, and keeps its record", async () => {
    provider.play({ text: "late", delayMs: 500 });
    const reply = post(url + CHAT, "SECRET-app", hello());
    await provider.received();
    const stopped = server.stop("SIGINT");
    const id = (await reply).headers.get("x-fairlead-run-id");
    assert.equal(await stopped, 0);
    server = serve(t, folder, [], env);
    url = await urlOf(server);
    const saved = await fetch(`${url}/admin/runs/${id}`, { headers: { "x-api-key": "SECRET-admin" } });
    assert.equal((await saved.json()).status, "completed");
  });

  await t.test("leaves nothing running when it is killed, and starts again on the same port", async () => {
    await server.stop("SIGKILL");
    await eventually(() => assert.rejects(fetch(`${url}/healthz`)));
    assert.equal(await urlOf(serve(t, folder, [`--port=${new URL(url).port}`], env)), url);
  });

  await t.test("names a fault in the catalog, and does not start", async () => {
    writeFileSync(join(folder, "unlisted.yaml"), "routes:\n  chat: { models: [openai/gpt-5] }\n");
    const failed = serve(t, folder, ["--catalog=unlisted.yaml"]);
    assert.equal(await failed.exited, 2);
    assert.match(failed.output, /routes\.chat\.models\[0\].*add `openai: \{\}`/);
  });
});

test("fairlead serve starts workerd again when it ends", {
  skip: HOST !== "worker" || process.platform !== "linux",
}, async (t) => {
  const server = serve(t, scratch(), [`--catalog=${join(root, "examples/gateway")}`]);
  const [url, { pid }] = [await urlOf(server), server.child];
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").trim().split(" ");
  process.kill(
    Number(children.find((child) => readFileSync(`/proc/${child}/comm`, "utf8") === "workerd\n")),
    "SIGKILL",
  );
  await server.prints(/being started again/);
  await eventually(async () => assert.equal((await fetch(`${url}/healthz`)).status, 200));
  assert.equal((await post(url + CHAT, "", hello())).status, 401);
});

test("a Node without SQLite also locks the state folder, however long its path", workerOnly, async (t) => {
  const args = [`--catalog=${join(root, "examples/gateway")}`, `--state=${join(scratch(), "x".repeat(150))}`];
  const start = () =>
    serve(t, scratch(), args, { NODE_OPTIONS: "--no-experimental-sqlite", TMPDIR: scratch() });
  const first = start();
  await urlOf(first);
  assert.equal(await start().exited, 1);
  await first.stop("SIGKILL");
  await urlOf(start());
});
