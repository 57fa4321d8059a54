// Programs and scratch folders for tests.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

export const root = fileURLToPath(new URL("../..", import.meta.url));

/** Resolves to `{ code, stdout, stderr }`. `input` is its standard input. */
export function execute(command, args, { input = "", onStart, ...options } = {}) {
  return new Promise((resolve) => {
    const child = execFile(command, args, { maxBuffer: 2 ** 26, ...options }, (error, stdout, stderr) =>
      resolve({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
    );
    child.stdin.on("error", () => {}).end(input);
    onStart?.(child);
  });
}

/** The output of a program that must succeed. */
export async function output(command, args, options) {
  const { code, stdout, stderr } = await execute(command, args, options);
  assert.equal(code, 0, `${command} ${args.join(" ")}\n${stdout}\n${stderr}`);
  return stdout;
}

/** A folder outside the checkout, holding `files`. It goes when the process ends. */
export function scratch(files = {}) {
  const folder = mkdtempSync(join(tmpdir(), "fairlead-"));
  process.setMaxListeners(0).once("exit", () => rmSync(folder, { recursive: true, force: true }));
  return writeFiles(folder, files);
}

export function writeFiles(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

/** Every program on PATH that has one of these names. */
export function onPath(...names) {
  const folders = process.env.PATH.split(delimiter);
  return names.flatMap((name) => folders.map((folder) => join(folder, name))).filter(existsSync);
}
