// Checks a request against the declarations that `fairlead types` writes. Without them it checks nothing.

import type { Prompt } from "./requests.ts";

declare global {
  /** Each stored prompt's `data` and `value`, by its name. `fairlead types` fills it in. */
  interface FairleadPrompts {}
  /** Declare here the variables that your `placeholders` option supplies, and `data` may leave them out. */
  interface FairleadPlaceholders {}
}

type Stored = keyof FairleadPrompts;

/** The name of a stored prompt or route. */
export type PromptName = [Stored] extends [never] ? string : Stored;

/** What a stored prompt's run gives as its `value`. */
export type PromptValue<Name> = Name extends Stored
  ? FairleadPrompts[Name] extends { value: infer Value }
    ? Value
    : unknown
  : unknown;

/** The variables that a stored prompt reads. */
export type PromptData<Name> = Name extends Stored
  ? FairleadPrompts[Name] extends { data: infer Data }
    ? WithPlaceholders<Data>
    : object
  : object;

type WithPlaceholders<Data, Supplied extends keyof Data = keyof Data & keyof FairleadPlaceholders> = [
  Supplied,
] extends [never]
  ? Data
  : Omit<Data, Supplied> & Partial<Pick<Data, Supplied>>;

/** A name that is only known to be a `string` passes, since it cannot be checked. */
type Known<Name> = Name extends PromptName ? Name : string extends Name ? Name : PromptName;

type DataOption<Data> =
  Record<never, never> extends Data
    ? { data?: Data }
    : { data: Data } | { data?: Partial<Data>; templateData: object };

/** A request whose `prompt` and `data` must agree with the catalog. */
export type Checked<Request, Name> = Omit<Request, "prompt" | "data"> & {
  /** A catalog prompt's name, or a prompt written in place. */
  prompt?: Known<Name> | Prompt;
} & DataOption<PromptData<NoInfer<Name>>>;
