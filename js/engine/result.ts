// Completes a result: its records, which are parsed only if they are read, and a schema's output.

import type { Message, RunError, RunRecord, RunResultFields } from "../generated/types.ts";
import type { RunResult } from "../types/results.ts";

/** As src/web/library/records.rs writes them. */
type WrittenRecords = [record: RunRecord, shortened: boolean][];

export function completeResult(
  fields: RunResultFields,
  records: string,
  givenMessages: () => Message[],
  finishValue: ((value: unknown) => unknown) | undefined,
): RunResult {
  let all: RunRecord[] | undefined;
  const allRecords = () => {
    all ??= (JSON.parse(records) as WrittenRecords).map(([record, shortened]) =>
      shortened ? { ...record, messages: [...(record.messages ?? []), ...givenMessages()] } : record,
    );
    return all;
  };
  for (const result of [fields, ...fields.additionalResults]) {
    if (finishValue && result.success) result.value = finishValue(result.value);
    lazily(result, "record", () => allRecords().find((record) => record.id === result.id));
    lazily(result, "childRecords", () => descendants(allRecords(), result.id));
  }
  return fields as RunResult;
}

/** The result of a call that the engine could not finish, from a blank one. */
export function crashedResult([result, records]: string[], cause: Error): RunResult {
  const error: RunError = { class: "unknown", code: "engine_crashed", message: cause.message };
  const ending = { status: "failed", error, costIncomplete: true };
  const [[record]] = JSON.parse(records as string);
  return { ...JSON.parse(result as string), ...ending, record: { ...record, ...ending }, childRecords: [] };
}

export function vectorsOf(numbers: Float64Array, dimensions: number): number[][] {
  // A plain loop, which is several times faster than `Array.from` on a typed array.
  return Array.from({ length: numbers.length / dimensions }, (_, row) => {
    const vector = new Array<number>(dimensions);
    for (let at = 0; at < dimensions; at++) vector[at] = numbers[row * dimensions + at] as number;
    return vector;
  });
}

/** Parents come before their children. */
function descendants(records: RunRecord[], id: string): RunRecord[] {
  const family = new Set<string | null>([id]);
  return records.filter((record) => family.has(record.parentId) && family.add(record.id));
}

function lazily(object: object, key: string, get: () => unknown): void {
  const set = (value: unknown) => Object.defineProperty(object, key, { value, writable: true });
  Object.defineProperty(object, key, { get, set, enumerable: true, configurable: true });
}
