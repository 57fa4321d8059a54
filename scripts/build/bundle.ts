// Bundles js/ into dist/, in few files so that it imports quickly.

import { existsSync, globSync, rmSync } from "node:fs";
import { type BuildOptions, build } from "esbuild";
import { bundleLibraries } from "./libraries.ts";
import { write } from "./steps.ts";

// An empty tsconfig, since its `paths` are for the type checker alone.
const shared: BuildOptions = {
  tsconfigRaw: {},
  bundle: true,
  packages: "external",
  target: "es2022",
  logLevel: "warning",
};
const external = ["#core", "#tools", "#sandbox", "#workbook", "cloudflare:*"];
const entries = {
  index: "js/index.ts",
  node: "js/node.ts",
  "ai-sdk": "js/ai-sdk/index.ts",
  eval: "js/eval/index.ts",
};
const client = { client: "js/client.ts" };

const commonJs: BuildOptions = {
  ...shared,
  external,
  format: "cjs",
  platform: "node",
  outExtension: { ".js": ".cjs" },
  supported: { "dynamic-import": false },
};

export async function bundle(): Promise<void> {
  for (const stale of globSync("dist/*.{js,cjs}")) rmSync(stale);
  await build({
    ...shared,
    external,
    entryPoints: { ...entries, cli: "js/cli/main.ts" },
    format: "esm",
    platform: "neutral",
    splitting: true,
    loader: { ".py": "text" },
    outdir: "dist",
  });
  // One file that imports nothing, so that a page can load it without a bundler.
  await build({ ...shared, entryPoints: client, format: "esm", outdir: "dist" });
  await build({ ...commonJs, entryPoints: { ...entries, ...client }, outdir: "dist" });
  await build({
    ...commonJs,
    entryPoints: globSync("dist/wasm/*.node.js"),
    outdir: "dist/wasm",
    define: { "import.meta.url": "ownUrl" },
    banner: { js: '"use strict";\nconst ownUrl = require("node:url").pathToFileURL(__filename);' },
  });
  await bundleLibraries();
  if (existsSync("js/generated/worker")) await bundleWorker();
}

async function bundleWorker(): Promise<void> {
  await build({
    ...shared,
    external,
    entryPoints: ["js/worker/index.ts"],
    format: "esm",
    outdir: "dist/worker",
    loader: { ".wasm": "copy" },
    assetNames: "worker",
  });
  write("dist/worker/index.cjs", 'module.exports = require("./index.js");\n');
}
