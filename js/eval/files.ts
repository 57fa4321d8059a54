import type { EvaluateOptions, SuiteFiles } from "./types.ts";

const nameOf = (path: string) => path.slice(path.lastIndexOf("/") + 1);

export function bytesOf(content: string | Uint8Array): Uint8Array {
  return typeof content === "string" ? new TextEncoder().encode(content) : content;
}

export function suiteFiles(given: EvaluateOptions["files"] = {}): SuiteFiles {
  if (typeof given.read === "function") return given as SuiteFiles;
  const entries = Object.entries(given as Record<string, string | Uint8Array>);
  const files = new Map(
    entries.map(([path, content]) => [path.replaceAll("\\", "/").replace(/^\.\//, ""), content]),
  );
  // Files that were dropped on a page have lost their folders.
  const loose = [...files.keys()].filter((path) => !path.includes("/"));
  return {
    read(path) {
      const namesakes = files.has(path)
        ? [path]
        : [...files.keys()].filter((own) => nameOf(own) === nameOf(path));
      const content = namesakes.length === 1 ? files.get(namesakes[0] as string) : undefined;
      return content === undefined ? undefined : bytesOf(content);
    },
    list(folder) {
      const inside = [...files.keys()].filter((path) => !folder || path.startsWith(`${folder}/`));
      return inside.length > 0 ? inside : loose.map((name) => `${folder}/${name}`);
    },
  };
}
