// Markdown tables.

export function figure(number) {
  if (number === undefined || Number.isNaN(number)) return "";
  const size = Math.abs(number);
  return number.toFixed(size >= 100 ? 0 : size >= 10 ? 1 : 2);
}

export function printTable(head, rows) {
  if (rows.length === 0 || head.length === 1) return;
  const cells = [head, ...rows].map((row) =>
    row.map((cell) => (typeof cell === "string" ? cell : figure(cell))),
  );
  const widths = head.map((_, column) => Math.max(...cells.map((row) => row[column].length)));
  const line = (row) => `| ${row.map((cell, column) => cell.padEnd(widths[column])).join(" | ")} |`;
  const rule = widths.map((width) => "-".repeat(width));
  console.log(["", ...[cells[0], rule, ...cells.slice(1)].map(line)].join("\n"));
}

/** A row for each subject and a column for each case of `compareAll`'s results. */
export function printResults(title, results, cell) {
  const cases = Object.keys(results);
  const names = new Set(Object.values(results).flatMap(Object.keys));
  const cells = (name) =>
    cases.map((test) =>
      results[test][name] ? cell(results[test][name], { name, test, all: results[test] }) : "",
    );
  const rows = [...names].map((name) => [name, ...cells(name)]);
  printTable(
    [title, ...cases],
    rows.filter((row) => row.slice(1).some(Boolean)),
  );
}
