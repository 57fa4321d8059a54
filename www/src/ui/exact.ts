// JSON as it was written. `JSON.parse` rounds long numbers, respells 1.10, and sorts keys that look like numbers.

declare global {
  interface JSON {
    rawJSON(text: string): object;
    parse(
      text: string,
      reviver: (key: string, value: unknown, context: { source: string }) => unknown,
    ): unknown;
  }
}

const STRING_AND_COLON = /"([^"\\]*(?:\\.[^"\\]*)*)"(\s*:)?/g;

/** Takes the mark off each key. A proxy is the only object whose keys keep whatever order they are given. */
function inOrder(marked: object): object {
  const members = Object.entries(marked).map(([key, value]) => [key.slice(1), value]);
  return new Proxy(Object.fromEntries(members), { ownKeys: () => members.map(([key]) => key) });
}

/** A value that `JSON.stringify` writes with the same digits, in the same order. It throws as `JSON.parse` does. */
export function parseExact(text: string): unknown {
  JSON.parse(text);
  const marked = text.replace(STRING_AND_COLON, (string, key, colon) => (colon ? `"_${key}":` : string));
  return JSON.parse(marked, (_, value, { source }) => {
    if (typeof value === "number") return JSON.rawJSON(source);
    return value && typeof value === "object" && !Array.isArray(value) ? inOrder(value) : value;
  });
}
