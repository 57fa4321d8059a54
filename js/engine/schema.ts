// Standard Schemas (Zod, Valibot, ArkType): described to the model as JSON Schema, checked by their own code.

import { placeOf } from "../errors.ts";
import type { OutputType, Violation } from "../generated/types.ts";
import type { StandardIssue, StandardSchema } from "../types/schema.ts";

const SCALARS: Record<string, OutputType> = {
  string: "string",
  number: "number",
  integer: "number",
  boolean: "boolean",
};

const described = new WeakMap<object, Record<string, unknown> | undefined>();

export function isStandardSchema(value: unknown): value is StandardSchema {
  return typeof (value as Partial<StandardSchema> | undefined)?.["~standard"]?.validate === "function";
}

/** What the schema accepts, where it can say. */
export function jsonSchemaOf(schema: StandardSchema): Record<string, unknown> | undefined {
  if (!described.has(schema)) {
    // Zod would refuse to describe a whole schema over one date in it.
    const options = { target: "draft-2020-12", libraryOptions: { unrepresentable: "any" } } as const;
    const json = schema["~standard"].jsonSchema?.input(options);
    described.set(schema, json && { ...json, $schema: undefined });
  }
  return described.get(schema);
}

/** The settings that a request's `schema` stands for. */
export function outputSettings(schema: object): { outputSchema?: object; outputType: OutputType } {
  const outputSchema: { type?: unknown } | undefined = isStandardSchema(schema)
    ? jsonSchemaOf(schema)
    : schema;
  return { outputSchema, outputType: SCALARS[String(outputSchema?.type)] ?? "object" };
}

/** Checks one run's values, and remembers what the schema made of those that passed. */
export class Validator {
  readonly #schema: StandardSchema;
  readonly #outputs = new Map<string, unknown>();

  constructor(schema: StandardSchema) {
    this.#schema = schema;
  }

  async check(value: unknown): Promise<Violation[]> {
    const key = JSON.stringify(value);
    const verdict = await this.#schema["~standard"].validate(value);
    if (verdict.issues) return verdict.issues.map(violation);
    this.#outputs.set(key, verdict.value);
    return [];
  }

  /** The value with the schema's defaults and transforms applied. */
  outputFor(value: unknown): unknown {
    const key = JSON.stringify(value);
    return this.#outputs.has(key) ? this.#outputs.get(key) : value;
  }
}

function violation({ message, path = [] }: StandardIssue): Violation {
  return { path: placeOf(Array.from(path, (step) => (typeof step === "object" ? step.key : step))), message };
}
