import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { loadCatalog } from "fairlead/node";
import { output, root, scratch } from "../support/process.mjs";
import { codeOf, pages, tokensOf } from "./pages.mjs";

/** Runs a page's TypeScript blocks as one program, with no keys. */
function run(page) {
  const args = ["--input-type=module-typescript", "--eval", codeOf(page, "ts").join("\n")];
  return output(process.execPath, args, { cwd: root, env: {} });
}

test("the README's program prints a repaired value with no key", async () => {
  assert.match(await run("README.md"), /^\{.+\} scripted\/broken-json 0\n$/s);
});

for (const page of ["docs/scripted-vendor.md", "docs/limits.md"]) {
  test(`the program of ${page} prints what its comment says`, async () => {
    const [, promised] = codeOf(page, "ts")[0].match(/\); \/\/ (.*)/);
    assert.equal(await run(page), `${promised}\n`);
  });
}

test("the README's make targets and commands exist", async () => {
  const code = tokensOf("README.md", "code", "codespan").map(({ text }) => text);
  const named = (pattern) => new Set([...code.join("\n").matchAll(pattern)].map(([, name]) => name));
  const [targets, commands] = [named(/^make (\w+)/gm), named(/npx fairlead (\w+)/g)];
  assert.ok(targets.size > 0 && commands.size > 0);
  const makefile = readFileSync(join(root, "Makefile"), "utf8");
  for (const target of targets) assert.match(makefile, new RegExp(`^${target}:`, "m"));
  for (const command of commands)
    await output(process.execPath, [join(root, "dist/cli.js"), command, "--help"]);
});

// The manual's other YAML is suites and LiteLLM's configuration.
const isCatalog = (yaml) => !/^(tests:|providers:|model_list:|prompts:\n +- )/m.test(yaml);

for (const page of pages) {
  for (const [index, yaml] of codeOf(page, "yaml").filter(isCatalog).entries()) {
    test(`catalog ${index + 1} of ${page} loads`, async () => {
      assert.notDeepEqual(await loadCatalog(scratch({ "fairlead.yaml": yaml })), {});
    });
  }
}
