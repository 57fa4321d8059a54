/** The part of Standard Schema (standardschema.dev) that Fairlead uses. Zod, Valibot and ArkType all have it. */
export interface StandardSchema<Output = unknown> {
  readonly "~standard": {
    readonly validate: (value: unknown) => StandardVerdict<Output> | Promise<StandardVerdict<Output>>;
    readonly types?: { readonly output: Output } | undefined;
    readonly jsonSchema?: {
      readonly input: (options: { readonly target: "draft-2020-12" }) => Record<string, unknown>;
    };
  };
}

export type StandardVerdict<Output> =
  { readonly value: Output; readonly issues?: undefined } | { readonly issues: readonly StandardIssue[] };

export interface StandardIssue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

export type JsonSchema = object;

export type Schema = StandardSchema | JsonSchema;

/** The type that a schema describes; `unknown` where it cannot be told. */
export type SchemaValue<S> = S extends StandardSchema
  ? NonNullable<S["~standard"]["types"]>["output"]
  : S extends { const: infer Only }
    ? Only
    : S extends { enum: readonly (infer Member)[] }
      ? Member
      : S extends { anyOf: readonly (infer Choice)[] } | { oneOf: readonly (infer Choice)[] }
        ? SchemaValue<Choice>
        : S extends { type: infer Type }
          ? Typed<S, Type extends readonly (infer Name)[] ? Name : Type>
          : unknown;

type Scalars = { string: string; number: number; integer: number; boolean: boolean; null: null };

type Typed<S, Name> = Name extends keyof Scalars
  ? Scalars[Name]
  : Name extends "array"
    ? (S extends { items: infer Item } ? SchemaValue<Item> : unknown)[]
    : Name extends "object"
      ? S extends { properties: infer Properties }
        ? Members<Properties, S extends { required: readonly (infer Key)[] } ? Key : never>
        : Record<string, unknown>
      : unknown;

type Members<Properties, Required> = Flat<
  { -readonly [Key in keyof Properties & Required]: SchemaValue<Properties[Key]> } & {
    -readonly [Key in Exclude<keyof Properties, Required>]?: SchemaValue<Properties[Key]>;
  }
>;

type Flat<T> = { [Key in keyof T]: T[Key] } & {};
