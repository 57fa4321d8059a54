// The catalog and the keys that a command works with.

import { existsSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { parseEnv } from "node:util";
import { CATALOG_NAMES, readText } from "../files.ts";
import { loadCatalog } from "../node.ts";
import type { Catalog } from "../types/requests.ts";

export const projectOptions = {
  catalog: { value: "FILE", help: "The catalog, or its folder. Default: the current folder" },
  // Not --env-file, which Node takes for itself wherever it stands.
  dotenv: { value: "FILE", help: "Read keys from this file. Default: .env here and beside the catalog" },
} as const;

export interface ProjectOptions {
  catalog?: string;
  dotenv?: string;
}

export interface Project {
  catalog: Catalog;
  /** The process's variables, over those of the `.env` files. */
  env: Record<string, string | undefined>;
}

export async function loadProject(options: ProjectOptions): Promise<Project> {
  return { catalog: await loadCatalog(options.catalog), env: loadEnv(options) };
}

export function loadEnv({ catalog = ".", dotenv }: ProjectOptions): Project["env"] {
  // A Python virtual environment is often a folder named `.env`.
  const files = dotenv ? [dotenv] : usualEnvFiles(catalog).filter(isFile);
  return Object.assign({}, ...files.map(readEnv), process.env);
}

/** The files that `loadProject` would read if they existed, and the folder of prompts. */
export function projectPaths({ catalog = ".", dotenv }: ProjectOptions): {
  files: string[];
  prompts: string;
} {
  const folder = folderOf(catalog);
  const catalogs = folder === catalog ? CATALOG_NAMES.map((name) => join(folder, name)) : [catalog];
  return {
    files: [...catalogs, ...(dotenv ? [dotenv] : usualEnvFiles(catalog))],
    prompts: join(folder, "prompts"),
  };
}

export function isFile(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;
}

function folderOf(catalog: string): string {
  return existsSync(catalog) && statSync(catalog).isDirectory() ? catalog : dirname(catalog);
}

function usualEnvFiles(catalog: string): string[] {
  return [join(folderOf(catalog), ".env"), ".env"];
}

function readEnv(path: string): object {
  // Node 20's parser is misled by indents, and joins a line that has no `=` to the next one's name.
  const lines = readText(path).split(/\r\n?|\n/);
  const variables = parseEnv(lines.map((line) => `${line.trim()}\n`).join(""));
  return Object.fromEntries(
    Object.entries(variables).map(([name, value]) => [name.split(/\s/).at(-1), value]),
  );
}
