// Builds the package into dist/. With no parts named, it builds them all.

import { parseArgs } from "node:util";
import { bundle } from "./build/bundle.ts";
import { emitDeclarations, generateTypes } from "./build/declarations.ts";
import { root, run } from "./build/steps.ts";
import { buildWasm, wasmBuilds } from "./build/wasm.ts";

const allParts = [...wasmBuilds, "types", "js", "www"];
const { values, positionals } = parseArgs({
  options: { profile: { type: "string", default: "release" } },
  allowPositionals: true,
});
const { profile } = values;
const parts = positionals.length > 0 ? positionals : allParts;
if ((profile !== "release" && profile !== "debug") || parts.some((part) => !allParts.includes(part))) {
  console.error(`usage: build.ts [--profile release|debug] [${allParts.join("|")}]...`);
  process.exit(2);
}

process.chdir(root);
for (const build of wasmBuilds) if (parts.includes(build)) buildWasm(build, profile);
if (parts.includes("types")) {
  generateTypes();
  emitDeclarations();
}
// Whatever the parts, since it takes no time.
await bundle();
if (parts.includes("www")) {
  run("scripts/install-packages", "www");
  run("npm", "run", "--silent", "--prefix", "www", "build");
}
