import { test } from "node:test";
import { followWalkthrough } from "./walkthrough.mjs";

test("the gateway's walk-through works as written", (t) => followWalkthrough(t, "docs/start-gateway.md"));
