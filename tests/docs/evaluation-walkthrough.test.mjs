import { test } from "node:test";
import { followWalkthrough } from "./walkthrough.mjs";

test("the walk-through of evaluation works as written", (t) =>
  followWalkthrough(t, "docs/start-evaluation.md"));
