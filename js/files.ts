import { readFileSync } from "node:fs";
import { CatalogError, messageOf } from "./errors.ts";

export const CATALOG_NAMES = ["fairlead.yaml", "fairlead.yml", "fairlead.json"];

const CAUSES: Record<string, string> = {
  ENOENT: "no such file",
  ERR_ENCODING_INVALID_ENCODED_DATA: "it is not UTF-8; save it as UTF-8",
};

/** A UTF-8 file's text, without its byte-order mark. `-` is standard input. */
export function readText(path: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path === "-" ? 0 : path));
  } catch (error) {
    return cannotRead(path)(error as NodeJS.ErrnoException);
  }
}

export function cannotRead(path: string) {
  return (error: NodeJS.ErrnoException): never => {
    throw new CatalogError(`cannot read ${path}: ${CAUSES[error.code ?? ""] ?? messageOf(error)}`);
  };
}
