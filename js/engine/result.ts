// Completes a result: its records, which are parsed only if they are read, and a schema's output.

import type { Message, RunError, RunRecord, RunResultFields } from "../generated/types.ts";
import type { RunResult } from "../types/results.ts";

/** As src/web/library/records.rs writes them. */
type WrittenRecords = [record: RunRecord, shortened: boolean][];

// Results share these accessors. V8 keeps accessors in its old generation, where ones that closed over a
// result would keep it and its request alive until a full collection.
const ALL_RECORDS = Symbol("records");
const RECORD = lazy("record", (records, id) => records.find((record) => record.id === id));
const CHILD_RECORDS = lazy("childRecords", descendants);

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
    if (finishValue && result.success && !result.paused) result.value = finishValue(result.value);
    Object.defineProperty(result, ALL_RECORDS, { value: allRecords });
    Object.defineProperty(result, "record", RECORD);
    Object.defineProperty(result, "childRecords", CHILD_RECORDS);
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
  const found: RunRecord[] = [];
  for (const record of records) {
    if (!family.has(record.parentId)) continue;
    family.add(record.id);
    found.push(record);
  }
  return found;
}

function lazy(key: string, read: (records: RunRecord[], id: string) => unknown): PropertyDescriptor {
  return {
    get(this: { id: string; [ALL_RECORDS]: () => RunRecord[] }) {
      return read(this[ALL_RECORDS](), this.id);
    },
    set(value: unknown) {
      Object.defineProperty(this, key, { value, writable: true });
    },
    enumerable: true,
    configurable: true,
  };
}
