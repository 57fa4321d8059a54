// A consumer's project outside the checkout, with the package installed as a user would install it.
import assert from "node:assert/strict";
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { output, root, scratch } from "../support/process.mjs";

const { version } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));

/** What `make package` leaves. */
export const tarball = join(root, `target/fairlead-${version}.tgz`);

export async function install(source, env) {
  const folder = scratch({ "package.json": '{ "name": "app", "private": true, "type": "module" }' });
  cpSync(join(import.meta.dirname, "app"), folder, { recursive: true });
  await output("npm", ["install", "--no-audit", "--no-fund", source], {
    cwd: folder,
    env: { ...process.env, ...env },
  });
  return folder;
}

export const ANSWER = { text: ['{"city":', '"Lima"}'] };

export function assertJobDone(printed) {
  assert.deepEqual(JSON.parse(printed), [{ city: "Lima" }, '{"city":"Lima"}', true]);
}
