// Column heads that can be told apart in a narrow column.

import type { EvalColumn } from "fairlead/eval";

/** The letters of the narrowest column. */
const ROOM = 25;
/** The most that is kept of what a name shares with another, to lead up to where they differ. */
const LEAD = 10;

function sharedLength(a: string, b: string): number {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

/** A name that is too long is cut at its start instead of its end, when its start is another name's too. */
function distinctPart(name: string, names: Set<string>): string {
  if (name.length <= ROOM) return name;
  const shared = Math.max(0, ...[...names].map((other) => (other === name ? 0 : sharedLength(name, other))));
  if (shared < ROOM - 3) return name;
  return `…${name.slice(Math.min(shared - LEAD, name.length - ROOM + 1))}`;
}

/** A line for the provider and, where the columns differ in it, one for the prompt. */
export function headingsOf(columns: EvalColumn[]): string[][] {
  const providers = new Set(columns.map(({ provider }) => provider));
  const prompts = new Set(columns.map(({ prompt }) => prompt));
  return columns.map(({ provider, prompt }) => [
    distinctPart(provider, providers),
    ...(prompts.size > 1 ? [distinctPart(prompt, prompts)] : []),
  ]);
}
