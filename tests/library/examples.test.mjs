import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { output, root } from "../support/process.mjs";

const folder = join(root, "examples");

for (const name of readdirSync(folder).filter((file) => file.endsWith(".ts"))) {
  test(`${name} prints what its comments say`, async () => {
    const source = readFileSync(join(folder, name), "utf8");
    const promised = [...source.matchAll(/\); \/\/ (.*)/g)].map(([, line]) => line);
    assert.notEqual(promised.length, 0);
    const printed = await output(process.execPath, [join(folder, name)], { env: {} });
    assert.deepEqual(printed.trimEnd().split("\n"), promised);
  });
}
