import assert from "node:assert/strict";
import { join, relative } from "node:path";
import { test } from "node:test";
import { root, scratch } from "../support/process.mjs";
import { followWalkthrough } from "./walkthrough.mjs";

test("the library's walk-through works as written", (t) => followWalkthrough(t, "docs/start-library.md"));

test("a walk-through fails when a command fails, or prints something else than its page shows", async (t) => {
  const follow = (command, shown) => {
    const markdown = ["```sh", command, "```", "```text output", shown, "```"].join("\n");
    return followWalkthrough(t, relative(root, join(scratch({ "page.md": markdown }), "page.md")));
  };
  await follow("echo one two three", "one … three");
  await assert.rejects(follow("echo one two three", "one two"), /but the page shows/);
  await assert.rejects(follow("false\necho one", "one"), /false/);
});
