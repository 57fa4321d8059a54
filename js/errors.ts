import type { CatalogProblem } from "./generated/types.ts";

/** A catalog that did not load. Its message has the place, the cause and the source line. */
export class CatalogError extends Error {
  override readonly name = "CatalogError";
  /** The message's parts, for an editor to show in place. */
  readonly problem: CatalogProblem;

  constructor(message: string, problem: CatalogProblem = { message, path: "" }) {
    super(message);
    this.problem = problem;
  }
}

/** Calls into wasm where a catalog is read, and turns the problem that it throws into a `CatalogError`. */
export function readingCatalog<T>(read: () => T): T {
  try {
    return read();
  } catch (thrown) {
    if (typeof thrown !== "string") throw thrown;
    const { text, problem } = JSON.parse(thrown);
    throw new CatalogError(text, problem);
  }
}

export function messageOf(error: unknown): string {
  const message = (error as Partial<Error> | undefined)?.message;
  return typeof message === "string" ? message : String(error);
}

/** A path as users write it: `items[2].name`. */
export function placeOf(path: readonly PropertyKey[]): string {
  const steps = path.map((step) => (typeof step === "number" ? `[${step}]` : `.${String(step)}`));
  return steps.join("").replace(/^\./, "");
}
