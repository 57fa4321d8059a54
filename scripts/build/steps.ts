import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";

export const root = resolve(import.meta.dirname, "../..");
export const cargoTarget = resolve(root, process.env.CARGO_TARGET_DIR ?? "target");

/** Runs a tool, and ends the build if it fails. Its output goes to stderr, since `npm pack` owns stdout. */
export function run(command: string, ...args: string[]): void {
  const { status, error } = spawnSync(command, args, { stdio: ["ignore", 2, 2] });
  if (error) throw error;
  if (status !== 0) process.exit(status ?? 1);
}

export function write(path: string, content: string): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
}

function digest(files: string[]): string {
  const hash = createHash("sha256");
  for (const file of files) hash.update(existsSync(file) ? readFileSync(file) : "missing");
  return hash.digest("hex");
}

/**
 * Fills `folder` by calling `make`, unless its inputs are as they were last time. `make` returns the
 * path of Cargo's list of the sources that it read.
 */
export function unlessFresh(folder: string, recipe: string, make: () => string): void {
  const stamp = `${folder}/inputs.json`;
  if (existsSync(stamp)) {
    const last = JSON.parse(readFileSync(stamp, "utf8"));
    if (last.root === root && last.digest === digest(last.files)) return;
  }
  rmSync(folder, { recursive: true, force: true });
  const startedAt = Date.now();
  const rule = readFileSync(make(), "utf8").trim();
  const sources = rule.split(/(?<!\\) /).slice(1);
  const files = [recipe, "Cargo.toml", "Cargo.lock", ".cargo/config.toml"];
  files.push(...sources.map((source) => source.replaceAll("\\ ", " ")));
  // A file that was saved during the build may not be in it.
  if (files.some((file) => statSync(file).mtimeMs > startedAt)) return;
  write(stamp, JSON.stringify({ root, files, digest: digest(files) }));
}
