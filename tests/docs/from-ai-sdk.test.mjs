import assert from "node:assert/strict";
import { test } from "node:test";
import { output, root } from "../support/process.mjs";
import { codeOf } from "./pages.mjs";

const steps = [
  { when: "shipped", json: { answer: "It has shipped." } },
  { toolCalls: [{ name: "lookup", arguments: { id: "A-7" } }] },
];
const options = JSON.stringify({ catalog: { vendors: { anthropic: { script: { "*": steps } } } } });
const preamble = `
  import { createFairlead } from "fairlead/ai-sdk";
  globalThis.AI_SDK_DEFAULT_PROVIDER = { specificationVersion: "v4", ...createFairlead(${options}) };
  globalThis.AI_SDK_LOG_WARNINGS = false;
  const findOrder = (id) => ({ id, status: "shipped" });
`;

test("the agent that is written both ways gives the same answer in the same steps", async () => {
  const programs = codeOf("docs/from-ai-sdk.md", "ts");
  assert.equal(programs.length, 2);
  for (const program of programs) {
    const code = preamble + program.replace("createEngine()", `createEngine(${options})`);
    const printed = await output(process.execPath, ["--input-type=module", "-e", code], {
      cwd: root,
      env: {},
    });
    assert.equal(printed, "It has shipped. 2\n");
  }
});
