// The layout that both tables share.

/** Each model's columns after the first, by name. */
export type Rows = Map<string, string>;

/** As `undated` in src/catalog/builtin.rs. */
export const undated = (name: string) => name.replace(/(-20\d\d-\d\d-\d\d|[-@]20\d{6})$/, "");

/** Models with equal columns share a row, and a dated name is left out where its undated one says the same. */
export function section(presets: string[], rows: Rows): string {
  const names = new Map<string, string[]>();
  for (const [name, columns] of [...rows].sort(([a], [b]) => (a < b ? -1 : 1))) {
    if (undated(name) === name || rows.get(undated(name)) !== columns) {
      names.set(columns, [...(names.get(columns) ?? []), name]);
    }
  }
  const lines = [...names].map(([columns, sharing]) => `${sharing.join(" ")}\t${columns}\n`);
  return `[${presets.join(" ")}]\n${lines.join("")}`;
}
