// The tarball does its main job in each runtime and bundler, unconfigured, and sends the same requests.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { gzipSync } from "node:zlib";
import * as vite from "vite";
import { unstable_startWorker } from "wrangler";
import { launchChromium } from "../support/chromium.mjs";
import { onPath, output, root, scratch, writeFiles } from "../support/process.mjs";
import { startProvider } from "../support/provider.mjs";
import { ANSWER, assertJobDone, install, tarball } from "./install.mjs";

const app = await install(tarball);
const provider = await startProvider();
after(() => provider.close());

const baseUrl = `${provider.url}/v1`;
const env = { ...process.env, DO_NOT_TRACK: "1", DENO_NO_UPDATE_CHECK: "1" };
const inApp = (command, ...args) => output(command, args, { cwd: app, env });
const tool = (pattern) => globSync(join(import.meta.dirname, "node_modules", pattern))[0];

async function requestsOf(run) {
  provider.play(ANSWER);
  assertJobDone(await run());
  return provider.requests.map(({ text, headers }) => [text, headers.authorization]);
}

const expected = await requestsOf(() => inApp(process.execPath, "main.mjs", baseUrl));

function worksIn(name, run, options = {}) {
  test(name, options, async (t) => assert.deepEqual(await requestsOf(() => run(t)), expected));
}

test("the request holds the rendered prompt and the key", () => {
  assert.match(expected[0].join(), /capital of Perú\? It is 7:00 PM EST\..*AQL\/.*Bearer not-a-real-key/s);
});

const node20 = onPath("node").find((node) => execFileSync(node, ["-v"]).toString().startsWith("v20."));
const needsNode20 = { skip: !node20 && "there is no Node 20 on PATH" };

worksIn("require, in the current Node", () => inApp(process.execPath, "main.cjs", baseUrl));
worksIn("import, in Node 20", () => inApp(node20, "main.mjs", baseUrl), needsNode20);
worksIn("require, in Node 20", () => inApp(node20, "main.cjs", baseUrl), needsNode20);
worksIn("Bun", () => inApp(tool("@oven/bun-*/bin/bun"), "main.mjs", baseUrl));
worksIn("Deno", () => inApp(tool("@deno/*/deno"), "run", "--allow-read", "--allow-net", "main.mjs", baseUrl));

worksIn("a server bundle from esbuild, away from node_modules", async () => {
  const bundle = join(scratch(), "server.cjs");
  await inApp(
    join(root, "node_modules/.bin/esbuild"),
    "main.mjs",
    "--bundle",
    "--platform=node",
    `--outfile=${bundle}`,
  );
  return output(process.execPath, [bundle, baseUrl]);
});

worksIn("a Worker, through wrangler", async (t) => {
  const dev = {
    server: { hostname: "127.0.0.1", port: 0 },
    inspector: false,
    watch: false,
    logLevel: "error",
  };
  Object.assign(process.env, { CLOUDFLARE_CF_FETCH_ENABLED: "false", WRANGLER_SEND_METRICS: "false" });
  const worker = await unstable_startWorker({ config: join(app, "wrangler.toml"), dev });
  t.after(() => worker.dispose());
  return (await worker.fetch("http://app/", { method: "POST", body: baseUrl })).text();
});

const serving = { host: "127.0.0.1", port: 0, proxy: { "/v1": provider.url } };
const viteOptions = { root: app, configFile: false, logLevel: "warn", server: serving, preview: serving };

async function inChromium(t, server) {
  const browser = await launchChromium();
  t.after(() => browser.close().then(() => server.close()));
  const page = await browser.newPage();
  const fetched = [];
  page.on("request", (request) => fetched.push(request.url()));
  const [url] = server.resolvedUrls.local;
  await page.goto(url);
  await page.waitForFunction(() => globalThis.runJob);
  const printed = await page.evaluate((base) => globalThis.runJob(base), `${url}v1`);
  assert.equal(fetched.filter((address) => address.includes(".wasm")).length, 1, "only the core build loads");
  return printed;
}

worksIn("Chromium, from Vite's dev server", async (t) =>
  inChromium(t, await (await vite.createServer(viteOptions)).listen()),
);

worksIn("Chromium, from a Vite build", async (t) => {
  await vite.build(viteOptions);
  const sizes = globSync(join(app, "dist/assets/*")).map((file) => gzipSync(readFileSync(file)).length);
  t.diagnostic(`the page's assets are ${sizes.join(" + ")} bytes, gzipped`);
  return inChromium(t, await vite.preview(viteOptions));
});

worksIn("Chromium, from a webpack build", async (t) => {
  const { default: webpack } = await import("webpack");
  const config = {
    context: app,
    entry: "./page.mjs",
    mode: "production",
    output: { path: join(app, "webpack") },
  };
  const stats = await new Promise((resolve, reject) =>
    webpack(config, (error, done) => (error ? reject(error) : resolve(done))),
  );
  assert.equal(stats.hasErrors(), false, stats.toString("errors-only"));
  writeFiles(app, { "webpack/index.html": '<meta charset="utf-8"><script src="main.js"></script>' });
  return inChromium(t, await vite.preview({ ...viteOptions, build: { outDir: "webpack" } }));
});

for (const [name, node, options] of [
  ["the current Node", process.execPath, {}],
  ["Node 20", node20, needsNode20],
]) {
  test(`the command line and loadCatalog work in ${name}`, options, async () => {
    writeFiles(app, { "prompts/hello.md": "---\nmodels: [scripted/echo]\n---\nHello {{ name }}" });
    const rendered = await inApp(
      node,
      "node_modules/.bin/fairlead",
      "run",
      "hello",
      "-d",
      '{"name":"Ada"}',
      "--render",
    );
    assert.equal(rendered, "Hello Ada\n");
    const script =
      'require("fairlead/node").loadCatalog().then(({ prompts }) => console.log(Object.keys(prompts)[0]))';
    assert.equal(await inApp(node, "--input-type=commonjs", "-e", script), "hello\n");
  });
}
