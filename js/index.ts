export { builtInModels, createEngine } from "./engine/create.ts";
export { CatalogError } from "./errors.ts";
export type * from "./generated/types.ts";
export type * from "./types/engine.ts";
export type * from "./types/kinds.ts";
export type * from "./types/options.ts";
export type * from "./types/requests.ts";
export type * from "./types/results.ts";
export type * from "./types/schema.ts";
