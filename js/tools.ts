// The tools build, which adds YAML and evaluation. It is fetched on first use.

import { supervise } from "./engine/instance.ts";
import { readingCatalog } from "./errors.ts";
import type { ImportedCatalog } from "./generated/types.ts";
import type { Catalog } from "./types/requests.ts";

export interface SourceFile {
  /** The path, as errors should show it. A prompt is named by what follows `prompts/`, without `.md`. */
  name: string;
  text: string;
}

/** @internal Its type names `#tools`, for which the package has no declarations. */
export async function loadTools() {
  return supervise(await import("#tools"));
}

/** Joins the texts of a catalog file and its prompt files into a catalog. Rejects with a `CatalogError`. */
export async function parseCatalog(
  catalog?: SourceFile,
  prompts: readonly SourceFile[] = [],
): Promise<Catalog> {
  const tools = (await loadTools())();
  const files = [JSON.stringify(catalog ?? null), JSON.stringify(prompts)] as const;
  return JSON.parse(readingCatalog(() => tools.call(({ bundleCatalog }) => bundleCatalog(...files))));
}

/** The catalog as JSON text. Rejects with a `CatalogError` unless a gateway could load it. */
export async function checkForGateway(catalog: Catalog): Promise<string> {
  const [tools, text] = [(await loadTools())(), JSON.stringify(catalog)];
  readingCatalog(() => tools.call((exports) => exports.checkForGateway(text)));
  return text;
}

/** A catalog that does what a LiteLLM configuration does. Rejects with a `CatalogError`. */
export async function importLitellm(file: SourceFile): Promise<ImportedCatalog> {
  const tools = (await loadTools())();
  return JSON.parse(
    readingCatalog(() => tools.call((exports) => exports.importLitellm(JSON.stringify(file)))),
  );
}

/** The text of a declaration file for the catalog's prompts. Rejects with a `CatalogError`. */
export async function typingsOf(catalog: Catalog): Promise<string> {
  const tools = (await loadTools())();
  return readingCatalog(() => tools.call(({ typings }) => typings(JSON.stringify(catalog))));
}
