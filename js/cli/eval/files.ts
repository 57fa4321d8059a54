// The files that a suite may read.

import { readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { relative, resolve, sep } from "node:path";
import type { SuiteFiles } from "../../eval/types.ts";

const LARGEST_BYTES = 32 << 20;
const SYSTEM_FOLDERS = /^\/(proc|sys|dev|run|etc|private\/etc)\//;
const isHidden = (name: string) => (name.startsWith(".") && name !== "..") || name.endsWith(".env");

/** Keys live in `.env`, `~/.aws` and `/proc`, so a suite reads no hidden or system file, also through a link. */
export function filesBeside(folder: string): SuiteFiles {
  const home = realpathSync(folder);
  return {
    read(path) {
      const found = statSync(resolve(home, path), { throwIfNoEntry: false });
      if (!found?.isFile()) return undefined;
      const real = realpathSync(resolve(home, path));
      const way = relative(home, real).split(sep);
      if (way.some(isHidden) || (way[0] === ".." && SYSTEM_FOLDERS.test(real))) {
        throw new Error("a suite cannot read hidden or system files, which may hold keys");
      }
      if (found.size > LARGEST_BYTES)
        throw new Error(`it is larger than ${LARGEST_BYTES >> 20} MB; split it`);
      return readFileSync(real);
    },
    list: function list(folder, depth): string[] {
      if (!statSync(resolve(home, folder), { throwIfNoEntry: false })?.isDirectory()) return [];
      return readdirSync(resolve(home, folder), { withFileTypes: true }).flatMap((entry) => {
        const path = folder ? `${folder}/${entry.name}` : entry.name;
        if (isHidden(entry.name) || entry.name === "node_modules") return [];
        if (!entry.isDirectory()) return [path];
        return depth > 0 ? list(path, depth - 1) : [];
      });
    },
  };
}
