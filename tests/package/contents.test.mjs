// What the tarball holds: its manifest, its types and its schema.
import assert from "node:assert/strict";
import { cpSync, globSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { test } from "node:test";
import { output, root } from "../support/process.mjs";
import { install, tarball } from "./install.mjs";

const app = await install(tarball);
const installed = readdirSync(join(app, "node_modules")).filter((name) => !name.startsWith("."));
const tool = (name, ...args) => output(join(root, "node_modules/.bin", name), args, { cwd: app });

for (const name of ["zod", "valibot", "@ai-sdk"]) {
  symlinkSync(join(root, "node_modules", name), join(app, "node_modules", name));
}

test("it brings no other package", () => assert.deepEqual(installed, ["fairlead"]));

test("publint has no complaint", () => tool("publint", "run", tarball, "--strict"));

test("its types resolve under every module resolution", () => tool("attw", tarball, "--no-definitely-typed"));

test("a strict project compiles, and wrong options do not", async () => {
  cpSync(join(app, "types.ts"), join(app, "types.cts"));
  const strict = [
    "--noEmit",
    "--strict",
    "--target",
    "es2022",
    "--types",
    "node",
    "--typeRoots",
    join(root, "node_modules/@types"),
  ];
  await tool("tsc", ...strict, "--skipLibCheck", "--module", "nodenext", "types.ts", "types.cts");
  await tool("tsc", ...strict, "--skipLibCheck", "--module", "preserve", "types.ts");
});

test("its declarations compile by themselves, and have no `any`", async () => {
  const types = join(app, "node_modules/fairlead/dist/types/import");
  const entries = ["index.d.ts", "node.d.ts", "worker/index.d.ts"].map((entry) => join(types, entry));
  const listed = await tool("tsc", "--noEmit", "--strict", "--module", "nodenext", "--listFiles", ...entries);
  const reached = listed.split("\n").filter((file) => file.includes("/fairlead/dist/"));
  assert.ok(reached.length > entries.length);
  for (const file of [...reached, ...globSync(join(types, "ai-sdk/*"))]) {
    const code = readFileSync(file, "utf8").replace(/\/\*.*?\*\/|\/\/[^\n]*|"[^"\n]*"/gs, "");
    assert.doesNotMatch(code, /\bany\b/, file);
  }
});

test("the catalog's JSON Schema is there for editors", () => {
  const schema = createRequire(join(app, "main.cjs"))("fairlead/catalog.schema.json");
  assert.ok("routes" in schema.properties);
});
