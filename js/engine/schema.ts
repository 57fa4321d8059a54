// Standard Schemas (Zod, Valibot, ArkType): described to the model as JSON Schema, checked by their own code.

import { placeOf } from "../errors.ts";
import type { Settings, Violation } from "../generated/types.ts";
import type { StandardIssue, StandardSchema } from "../types/schema.ts";

const described = new WeakMap<object, Record<string, unknown> | undefined>();

export function isStandardSchema(value: unknown): value is StandardSchema {
  return typeof (value as Partial<StandardSchema> | undefined)?.["~standard"]?.validate === "function";
}

/** What the schema accepts, where it can say. */
export function jsonSchemaOf(schema: StandardSchema): Record<string, unknown> | undefined {
  // What `z.toJSONSchema` returns is a JSON Schema already, with a Standard Schema hidden on it.
  const isPlain = Object.getPrototypeOf(schema) === Object.prototype;
  if (isPlain && !Object.keys(schema).includes("~standard")) return { ...schema };
  if (!described.has(schema)) {
    // Zod would refuse to describe a whole schema over one date in it.
    const options = { target: "draft-2020-12", libraryOptions: { unrepresentable: "any" } } as const;
    const json = schema["~standard"].jsonSchema?.input(options);
    described.set(schema, json && { ...json, $schema: undefined });
  }
  return described.get(schema);
}

/** A request's options, with the settings that its `schema` stands for. */
export function withSchema(options: Pick<Settings, "outputType">, schema: object): Settings {
  const outputSchema = isStandardSchema(schema) ? jsonSchemaOf(schema) : schema;
  return outputSchema
    ? { ...options, outputSchema }
    : { ...options, outputType: options.outputType ?? "object" };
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
