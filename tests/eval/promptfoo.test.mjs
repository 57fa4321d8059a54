// verdicts.json is what promptfoo decided for each suite; bench/eval.mjs repeats and records that.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { createEngine } from "fairlead";
import { execute, root } from "../support/process.mjs";
import { startLab, verdictsOf } from "./lab.mjs";

const folder = join(root, "tests/eval/suites");
const verdicts = JSON.parse(readFileSync(join(root, "tests/eval/verdicts.json"), "utf8"));
const lab = await startLab();
after(() => lab.close());

const entries = readdirSync(folder, { recursive: true }).filter((path) => path.includes("."));
const files = Object.fromEntries(entries.map((path) => [path, readFileSync(join(folder, path))]));

for (const name of readdirSync(folder).filter((file) => file.endsWith(".yaml"))) {
  test(`${name} gets promptfoo's verdicts from the command line`, async () => {
    const args = [join(root, "dist/cli.js"), "eval", "-c", name, "--json", "--no-cache"];
    const { code, stdout, stderr } = await execute(process.execPath, args, { cwd: folder, env: lab.env });
    assert.equal(code, 1, stderr);
    assert.deepEqual(verdictsOf(JSON.parse(stdout)), verdicts[name]);
  });

  test(`${name} gets them from a map of files, as a page gives it`, async () => {
    const engine = await createEngine({ env: lab.env, logger() {} });
    assert.deepEqual(verdictsOf(await engine.evaluate({ suite: files[name], files })), verdicts[name]);
  });
}

test("11-programs.yaml gets promptfoo's verdicts once its programs are allowed", async () => {
  const args = [
    join(root, "dist/cli.js"),
    "eval",
    "-c",
    "11-programs.yaml",
    "--json",
    "--no-cache",
    "--allow-scripts",
  ];
  const env = { ...lab.env, PATH: process.env.PATH, PYTHONDONTWRITEBYTECODE: "1" };
  const { code, stdout, stderr } = await execute(process.execPath, args, {
    cwd: join(root, "tests/eval/programs"),
    env,
  });
  assert.equal(code, 1, stderr);
  assert.deepEqual(verdictsOf(JSON.parse(stdout)), verdicts["11-programs.yaml"]);
});
