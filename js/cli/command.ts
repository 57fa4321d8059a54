// What a command is, and how its arguments are read and described.

import { parseArgs } from "node:util";
import { messageOf } from "../errors.ts";

/** Exit codes. The last is what a shell reports for a command that SIGINT ended. */
export const [FAILED, UNUSABLE, INTERRUPTED] = [1, 2, 130];

export interface Option {
  help: string;
  /** What the value is called in the help, such as `FILE`. An option without one is a flag. */
  value?: string;
  short?: string;
  multiple?: true;
}

type Values<Options> = {
  [Name in keyof Options]?: Options[Name] extends { value: string }
    ? Options[Name] extends { multiple: true }
      ? string[]
      : string
    : boolean;
};

export interface Command<Options = Record<string, Option>> {
  /** The positional arguments, as the help shows them. One in [brackets] may be left out. */
  positionals?: string[];
  options: Options;
  /** Resolves to the exit code. */
  run(values: Values<Options>, positionals: string[]): Promise<number>;
}

/** A mistake in how the command was called. It is printed without a stack, and exits with 2. */
export class UsageError extends Error {}

export function defineCommand<const Options extends Record<string, Option>>(
  command: Command<Options>,
): Command {
  return command as unknown as Command;
}

export function readArguments(command: Command, args: string[]): Parameters<Command["run"]> {
  const options = Object.entries(command.options).map(([name, { value, short, multiple = false }]) => [
    name,
    { type: value ? "string" : "boolean", multiple, ...(short && { short }) },
  ]);
  try {
    const { values, positionals } = parseArgs({
      args,
      options: Object.fromEntries(options),
      allowPositionals: true,
    });
    const expected = command.positionals ?? [];
    const missing = expected[positionals.length];
    if (missing && !missing.startsWith("[")) throw new Error(`${missing} is missing`);
    if (positionals.length > expected.length)
      throw new Error(`unexpected argument ${positionals[expected.length]}`);
    return [values as Parameters<Command["run"]>[0], positionals];
  } catch (error) {
    // What follows the first sentence is advice on positionals that begin with a dash.
    throw new UsageError(messageOf(error).replace(/\. To specify .*/s, ""));
  }
}

const NUMBERS = {
  "a whole number": /^\d+$/,
  "a whole number from 1": /^[1-9]\d{0,8}$/,
  "a plain number": /^\d*\.?\d+$/,
  "a number from 0 to 100": /^(100(\.0+)?|\d?\d|\d{0,2}\.\d+)$/,
};

export function readNumber<Name extends string>(
  given: { [Key in Name]?: string },
  name: Name,
  kind: keyof typeof NUMBERS,
): number | undefined {
  const text = given[name];
  if (text === undefined) return undefined;
  if (!NUMBERS[kind].test(text)) throw new UsageError(`--${name} takes ${kind}, not \`${text}\``);
  return Number(text);
}

export function describeOptions({ options }: Command): string {
  return columns(
    Object.entries(options).map(([name, { help, value, short }]) => [
      `${short ? `-${short}, ` : "    "}--${name} ${value ?? ""}`,
      help,
    ]),
  );
}

/** Indented rows, with their cells lined up. */
export function columns(rows: string[][]): string {
  const widths: number[] = [];
  for (const row of rows)
    for (const [at, cell] of row.entries()) widths[at] = Math.max(widths[at] ?? 0, cell.length);
  return rows
    .map((row) => `  ${row.map((cell, at) => cell.padEnd(widths[at] ?? 0)).join("  ")}`.trimEnd())
    .join("\n");
}
