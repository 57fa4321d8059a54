// The files that a suite may read.

import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import type { SuiteFiles } from "../../eval/types.ts";

const LARGEST_BYTES = 32 << 20;
const SYSTEM_FOLDERS = /^\/(proc|sys|dev|run|etc|private\/etc)\//;
const isHidden = (name: string) => (name.startsWith(".") && name !== "..") || name.endsWith(".env");

export interface ProjectFiles extends SuiteFiles {
  /** The files and folders outside the project that the suite has asked for in vain. */
  refused: Set<string>;
  /** Lets the suite read a file, or all of a folder. */
  allow(path: string): void;
}

function isWithin(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return way.split(sep)[0] !== ".." && !isAbsolute(way);
}

/**
 * The suite's folder, and the current folder and the Git repository where they hold it. The user's home holds
 * far more than one project, so it counts only when it is the suite's own folder.
 */
function projectFolders(suiteFolder: string): string[] {
  let repository = suiteFolder;
  while (!existsSync(join(repository, ".git")) && dirname(repository) !== repository)
    repository = dirname(repository);
  const isProject = (folder: string) => isWithin(folder, suiteFolder) && !isWithin(folder, homedir());
  return [suiteFolder, ...[realpathSync("."), repository].filter(isProject)];
}

/** Keys live in `.env`, `~/.aws` and `/proc`, so a suite reads no hidden or system file, also through a link. */
export function filesBeside(folder: string): ProjectFiles {
  const home = realpathSync(folder);
  const allowed = projectFolders(home);
  const refused = new Set<string>();
  const requireAllowed = (real: string) => {
    if (allowed.some((folder) => isWithin(folder, real))) return;
    refused.add(real);
    throw new Error(`it is outside the project; to allow it, add --allow-file ${real}`);
  };
  const list = (folder: string, depth: number): string[] =>
    readdirSync(resolve(home, folder), { withFileTypes: true }).flatMap((entry) => {
      const path = folder ? `${folder}/${entry.name}` : entry.name;
      if (isHidden(entry.name) || entry.name === "node_modules") return [];
      if (!entry.isDirectory()) return [path];
      return depth > 0 ? list(path, depth - 1) : [];
    });
  return {
    refused,
    allow(path) {
      if (existsSync(path)) allowed.push(realpathSync(path));
    },
    read(path) {
      const found = statSync(resolve(home, path), { throwIfNoEntry: false });
      if (!found?.isFile()) return undefined;
      const real = realpathSync(resolve(home, path));
      const way = relative(home, real).split(sep);
      if (way.some(isHidden) || (way[0] === ".." && SYSTEM_FOLDERS.test(real))) {
        throw new Error("a suite cannot read hidden or system files, which may hold keys");
      }
      requireAllowed(real);
      if (found.size > LARGEST_BYTES)
        throw new Error(`it is larger than ${LARGEST_BYTES >> 20} MB; split it`);
      return readFileSync(real);
    },
    list(folder, depth) {
      if (!statSync(resolve(home, folder), { throwIfNoEntry: false })?.isDirectory()) return [];
      requireAllowed(realpathSync(resolve(home, folder)));
      return list(folder, depth);
    },
  };
}
