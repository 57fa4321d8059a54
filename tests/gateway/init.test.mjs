import assert from "node:assert/strict";
import { appendFileSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { parseEnv } from "node:util";
import { tarball } from "../package/install.mjs";
import { output, root, scratch } from "../support/process.mjs";
import { cli, launch } from "./commands.mjs";
import { CHAT, hello } from "./support.mjs";

const offline = {
  WRANGLER_SEND_METRICS: "false",
  WRANGLER_SEND_ERROR_REPORTS: "false",
  WRANGLER_HIDE_BANNER: "true",
  CLOUDFLARE_CF_FETCH_ENABLED: "false",
  NPM_CONFIG_OFFLINE: "true",
  NPM_CONFIG_UPDATE_NOTIFIER: "false",
  NO_COLOR: "1",
};

/** Installs the tarball. The checkout's wrangler stands in for a download of it. */
async function install(cwd) {
  const npm = (...args) => output("npm", args, { cwd });
  assert.match(await npm("pkg", "get", "devDependencies.wrangler"), /\^\d/);
  await npm("pkg", "delete", "devDependencies.wrangler");
  await npm("install", "--no-audit", "--no-fund", tarball);
  symlinkSync(join(root, "node_modules/wrangler"), join(cwd, "node_modules/wrangler"));
}

test("a project that fairlead init wrote", async (t) => {
  const parent = scratch();
  assert.equal(await launch(t, [cli, "init", "My Gateway"], { cwd: parent }).exited, 0);
  const cwd = join(parent, "My Gateway");
  await install(cwd);
  writeFileSync(
    join(cwd, "prompts/long.md"),
    `---\nmodels: [echo]\ntemplateRole: user\n---\n${"word ".repeat(4000)}{{ last }}`,
  );
  const wrangler = (t, ...args) =>
    launch(t, ["node_modules/wrangler/bin/wrangler.js", ...args], { cwd, env: offline });

  await t.test("passes wrangler deploy --dry-run, with no key in the bundle", async (t) => {
    const deploy = wrangler(t, "deploy", "--dry-run", "--outdir=out");
    assert.equal(await deploy.exited, 0, deploy.output);
    assert.match(deploy.output, /FAIRLEAD_STATE/);
    assert.match(
      readFileSync(join(cwd, "wrangler.toml"), "utf8"),
      /\[limits\]\ncpu_ms = 300000\n.*\[placement\]\nregion/s,
    );
    assert.doesNotMatch(
      deploy.output + readFileSync(join(cwd, "out/worker.js"), "utf8"),
      /WARNING|fl_[0-9a-f]{48}/,
    );
  });

  await t.test("serves under wrangler dev, with a catalog of over 5 KB", async (t) => {
    const dev = wrangler(t, "dev", "--ip=127.0.0.1", "--port=0", "--inspector-port=0");
    const [, url] = await dev.prints(/Ready on (\S+)\s/);
    const keys = parseEnv(readFileSync(join(cwd, ".env"), "utf8"));
    const send = (path, key, body) =>
      fetch(url + path, {
        method: body ? "POST" : "GET",
        headers: { "x-api-key": key },
        body: JSON.stringify(body),
      });
    assert.equal((await send(CHAT, "wrong", hello())).status, 401);
    const stream = await send(CHAT, keys.FAIRLEAD_CLIENT_KEY, hello({ model: "echo", stream: true }));
    assert.match(await stream.text(), /scripted.*\[DONE\]/s);
    const result = await (
      await send("/v1/prompts/long/run", keys.FAIRLEAD_CLIENT_KEY, { data: { last: "end" } })
    ).json();
    assert.ok(result.text.length > 20_000 && result.text.endsWith("word end"));
    const budget = await (await send("/admin/budgets/team", keys.FAIRLEAD_ADMIN_KEY)).json();
    assert.ok(budget.byAgent.app.tokens > 5000);
    assert.equal((await fetch(url)).status, 200);
  });

  await t.test("does not deploy with a fault in its catalog", async (t) => {
    appendFileSync(join(cwd, "fairlead.yaml"), "budgts: {}\n");
    const bundle = launch(t, [cli, "bundle"], { cwd });
    assert.equal(await bundle.exited, 2);
    assert.match(bundle.output, /fairlead\.yaml:\d+.*did you mean `budgets`/);
  });
});

test("fairlead init keeps what a folder already has", async (t) => {
  const cwd = scratch();
  const read = (path) => readFileSync(join(cwd, path), "utf8");
  writeFileSync(join(cwd, "package.json"), '{"name":"mine","dependencies":{"fairlead":"file:x.tgz"}}');
  writeFileSync(join(cwd, ".env"), "FAIRLEAD_ADMIN_KEY=mine");
  assert.equal(await launch(t, [cli, "init"], { cwd }).exited, 0);
  assert.deepEqual(JSON.parse(read("package.json")).dependencies, { fairlead: "file:x.tgz" });
  assert.match(read(".env"), /^FAIRLEAD_ADMIN_KEY=mine\nFAIRLEAD_CLIENT_KEY=fl_\w{48}\n$/);
  assert.match(read(".gitignore"), /^\.env$/m);

  writeFileSync(join(cwd, "fairlead.yaml"), "# edited");
  assert.equal(await launch(t, [cli, "init"], { cwd }).exited, 2);
  assert.equal(read("fairlead.yaml"), "# edited");
});
