// Stands in for `npm install` in a walk-through: links this checkout and its dependencies, with no registry.
// tests/package installs the real tarball.
import assert from "node:assert/strict";
import { chmodSync, existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { root } from "../support/process.mjs";

const manifestOf = (folder) => JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));

function link(target, path) {
  mkdirSync(dirname(path), { recursive: true });
  if (!existsSync(path)) symlinkSync(target, path);
}

function install(spec) {
  const isOurs = spec === "fairlead" || spec.endsWith(`/fairlead-${manifestOf(root).version}.tgz`);
  const source = isOurs ? root : join(root, "node_modules", spec);
  const { name, bin = {} } = manifestOf(source);
  link(source, join("node_modules", name));
  for (const [program, path] of Object.entries(typeof bin === "string" ? { [name]: bin } : bin)) {
    if (isOurs) chmodSync(join(source, path), 0o755);
    link(join(source, path), join("node_modules/.bin", program));
  }
}

const [command, ...specs] = process.argv.slice(2).filter((word) => !word.startsWith("-"));
assert.equal(command, "install", "a walk-through's test can run only `npm install`");
for (const spec of specs) install(spec);
