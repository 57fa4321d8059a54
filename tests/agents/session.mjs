// One client's run through the gateway. Importing this file confines the whole test to loopback.
import assert from "node:assert/strict";
import { isIsolated, runIsolated } from "../../bench/harness/isolation.mjs";
import { execute, scratch } from "../support/process.mjs";
import { startInitGateway } from "./gateway.mjs";
import { startStrictProvider } from "./provider.mjs";

const isFullRun = process.env.AGENTS === "all";

if (!isIsolated) runIsolated();
const obstacle =
  !isIsolated && "the clients run only in a network namespace, and `unshare` cannot make one here";
assert.ok(!(isFullRun && obstacle), obstacle);

/** The options of a test that `make test` runs too. */
export const always = { skip: obstacle };
/** The options of a test that only `make test-agents` runs. */
export const inFullRun = { skip: !isFullRun && "run by make test-agents" };

const RED_PIXEL =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
export const FIRST_CLUE = "heron-4471";
export const SECOND_CLUE = "otter-9052";

/**
 * Runs `client` to its end. `answer(request, cwd)` plays the model, and `models` are what its model's name is
 * routed to. Fails if the client does, or if a provider rejected anything that is not `tolerated`.
 */
export async function runSession(test, client, { answer, models, task = "Read the clues.", ...options }) {
  const cwd = scratch({
    "first.txt": FIRST_CLUE,
    "second.txt": SECOND_CLUE,
    "pixel.png": Buffer.from(RED_PIXEL, "base64"),
  });
  const provider = await startStrictProvider((request) => answer(request, cwd));
  test.after(() => provider.close());
  const gateway = await startInitGateway(test, provider.url, models);
  const home = scratch();
  const { command, args, env } = client.start({ ...gateway, model: options.model, task, home, cwd });
  const { code, stdout, stderr } = await execute(command, [...args, ...(options.args ?? [])], {
    cwd,
    env: { PATH: process.env.PATH, HOME: home, ...env },
    timeout: 180_000,
  });
  assert.deepEqual(
    provider.rejections.filter((message) => !options.tolerated?.test(message)),
    [],
  );
  assert.equal(code, 0, `${stdout}\n${stderr}`);
  return { stdout, gateway, requests: provider.requests };
}

let callCount = 0;

/** A model's call of the tool that it was offered under this name, in or out of a namespace. */
export function call({ tools }, name, input) {
  const tool = tools.find((tool) => tool.name === name || tool.name.endsWith(`__${name}`));
  assert.ok(tool, `the model was not offered ${name}, only ${tools.map((tool) => tool.name)}`);
  callCount += 1;
  const named = { id: `call_${callCount}`, name: tool.name, namespace: tool.namespace };
  if (tool.type === "custom") return { ...named, input };
  return { ...named, arguments: typeof input === "string" ? { input } : input };
}
