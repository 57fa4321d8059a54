import { readdir, stat } from "node:fs/promises";
import { dirname, join, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { CatalogError } from "./errors.ts";
import { CATALOG_NAMES, cannotRead, readText } from "./files.ts";
import { parseCatalog, type SourceFile } from "./tools.ts";
import type { Catalog } from "./types/requests.ts";

export { openState, type RunQuery, type State } from "./state/open.ts";

/**
 * Reads a catalog file, in YAML or JSON, and the `prompts/` folder beside it. Given a folder, it reads the
 * `fairlead.yaml` there, which a folder with prompts may lack. Rejects with a `CatalogError`.
 */
export async function loadCatalog(path: string | URL = "."): Promise<Catalog> {
  const given = path instanceof URL ? fileURLToPath(path) : path;
  const isFolder = (await stat(given).catch(cannotRead(given))).isDirectory();
  const folder = isFolder ? given : dirname(given);
  const file = isFolder ? await catalogIn(folder) : given;
  const prompts = await promptsIn(join(folder, "prompts"));
  if (!file && prompts.length === 0)
    throw new CatalogError(`${given} has no fairlead.yaml and no prompts/*.md`);
  return parseCatalog(file ? read(file) : undefined, prompts);
}

async function catalogIn(folder: string): Promise<string | undefined> {
  const names = await readdir(folder).catch(cannotRead(folder));
  const [name, other] = CATALOG_NAMES.filter((known) => names.includes(known));
  if (other) throw new CatalogError(`${folder} has both ${name} and ${other}; name the one to read`);
  return name && join(folder, name);
}

async function promptsIn(folder: string): Promise<SourceFile[]> {
  const paths = await readdir(folder, { recursive: true }).catch((error: NodeJS.ErrnoException) =>
    error.code === "ENOENT" || error.code === "ENOTDIR" ? [] : cannotRead(folder)(error),
  );
  // Editors and macOS leave hidden files beside the real ones.
  const isPrompt = (path: string) =>
    /\.md$/i.test(path) && !path.split(sep).some((part) => part.startsWith("."));
  return paths
    .filter(isPrompt)
    .sort()
    .map((path) => read(join(folder, path)));
}

function read(path: string): SourceFile {
  return { name: path.split(sep).join("/"), text: readText(path) };
}
