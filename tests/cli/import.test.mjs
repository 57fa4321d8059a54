import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { codeOf } from "../docs/pages.mjs";
import { followWalkthrough } from "../docs/walkthrough.mjs";
import { execute, root, scratch, writeFiles } from "../support/process.mjs";

const fairlead = (cwd, ...args) => execute(process.execPath, [join(root, "dist/cli.js"), ...args], { cwd });

test("the guide's configuration imports as the guide shows, and the catalog passes check", async () => {
  const [config] = codeOf("docs/from-litellm.md", "yaml file=config.yaml");
  const [catalog] = codeOf("docs/from-litellm.md", "yaml");
  const [notes] = codeOf("docs/from-litellm.md", "text output");
  const cwd = scratch({ "config.yaml": config });
  const { code, stdout, stderr } = await fairlead(cwd, "import", "litellm", "config.yaml");
  assert.deepEqual([code, stdout.trim(), stderr.trim()], [0, catalog, notes]);
  writeFiles(cwd, { "fairlead.yaml": stdout });
  assert.match((await fairlead(cwd, "check")).stdout, /The catalog is valid/);
});

test("the guide's commands work as written", (t) => followWalkthrough(t, "docs/from-litellm.md"));

test("another source, a missing file and a file without models are refused with the cause", async () => {
  const cwd = scratch({ "empty.yaml": "general_settings: {}" });
  for (const [args, cause] of [
    [["portkey", "empty.yaml"], /only `litellm`/],
    [["litellm", "missing.yaml"], /no such file/],
    [["litellm", "empty.yaml"], /empty\.yaml: there is no `model_list`/],
  ]) {
    const { code, stdout, stderr } = await fairlead(cwd, "import", ...args);
    assert.deepEqual([code, stdout], [2, ""]);
    assert.match(stderr, cause);
  }
});
