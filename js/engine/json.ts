// Writes what a user passed as JSON. `JSON.stringify` alone would turn NaN and Infinity into null, a Map
// into {} and bytes into a list of numbers, and would drop a misspelled callback, all without a word.

import { placeOf } from "../errors.ts";
import { isStandardSchema, jsonSchemaOf } from "./schema.ts";

/** The engine refuses deeper JSON anyway, and a cycle always gets here. */
const DEEPEST = 128;
const TIME_LIMIT = /^(timeout|idleTimeout|firstContentTimeout|deadline)Ms$/;
/** Under these keys are the user's own values, not our options. */
const USER_VALUES = new Set(["data", "templateData", "arguments", "metadata", "vendorOptions", "state"]);

class Unwritable extends Error {
  readonly path: (string | number)[] = [];
}

/** Throws a `TypeError` that names the place of what JSON cannot carry. `isUsers`: it holds no options of ours. */
export function toJson(value: unknown, { isUsers = false } = {}): string {
  try {
    return JSON.stringify(plain(value, "", [], isUsers)) ?? "null";
  } catch (error) {
    if (!(error instanceof Unwritable)) throw error;
    throw new TypeError(`${placeOf(error.path) || "the value"}: ${error.message}`);
  }
}

/** `value` itself where nothing in it needs changing. */
function plain(value: unknown, key: string | number, parents: object[], isUsers: boolean): unknown {
  switch (typeof value) {
    case "number":
      if (Number.isFinite(value)) return value;
      if (value === Infinity && !isUsers && TIME_LIMIT.test(String(key))) return 0;
      throw new Unwritable(`expected a finite number, found ${value}`);
    case "bigint":
      throw new Unwritable("JSON has no BigInt; pass a string or a number");
    case "function":
      if (isStandardSchema(value)) return plainObject(value, key, parents, isUsers);
      if (isUsers) return undefined;
      throw new Unwritable("no option of this name takes a function");
    case "object":
      return value && plainObject(value, key, parents, isUsers);
    default:
      return value;
  }
}

function plainObject(value: object, key: string | number, parents: object[], isUsers: boolean): unknown {
  if (parents.includes(value)) throw new Unwritable("this value contains itself");
  if (parents.length > DEEPEST) throw new Unwritable(`nested more than ${DEEPEST} deep`);
  const isOrdinary = Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype;
  const source = isOrdinary && !("~standard" in value || "toJSON" in value) ? value : converted(value);
  if (typeof source !== "object" || !source) return plain(source, key, parents, isUsers);

  const members = source as Record<string | number, unknown>;
  let copy: typeof members | undefined;
  parents.push(value);
  for (const name of Array.isArray(source) ? source.keys() : Object.keys(source)) {
    const member = members[name];
    if (typeof member === "string") continue;
    try {
      const written = plain(member, name, parents, isUsers || USER_VALUES.has(name as string));
      if (written === member) continue;
      copy ??= (Array.isArray(source) ? [...source] : { ...source }) as typeof members;
      copy[name] = written;
    } catch (error) {
      if (error instanceof Unwritable) error.path.unshift(name);
      throw error;
    }
  }
  parents.pop();
  return copy ?? source;
}

function converted(value: object): unknown {
  if (ArrayBuffer.isView(value))
    return base64(new Uint8Array(value.buffer, value.byteOffset, value.byteLength));
  if (value instanceof ArrayBuffer) return base64(new Uint8Array(value));
  if (value instanceof Map) return Object.fromEntries(value);
  if (value instanceof Set) return [...value];
  if (value instanceof Promise) throw new Unwritable("found a promise; await it first");
  if (value instanceof Blob) throw new Unwritable("found a Blob; pass `await blob.bytes()`");
  if (value instanceof Error) return { ...value, name: value.name, message: value.message };
  if (value instanceof Date && Number.isNaN(value.getTime())) throw new Unwritable("found an invalid Date");
  if (isStandardSchema(value)) {
    const schema = jsonSchemaOf(value);
    if (schema) return schema;
    throw new Unwritable("this schema cannot describe itself as JSON Schema; pass a JSON Schema instead");
  }
  return "toJSON" in value && typeof value.toJSON === "function" ? value.toJSON() : value;
}

function base64(bytes: Uint8Array & { toBase64?(): string }): string {
  if (bytes.toBase64) return bytes.toBase64();
  // Read from globalThis, so that no bundler adds a polyfill.
  const nodeBuffer = globalThis.Buffer?.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  return (
    nodeBuffer?.toString("base64") ?? btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""))
  );
}
