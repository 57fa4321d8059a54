import type { ReactNode } from "react";
import { Scroller } from "./layout.tsx";

export interface Column<Row> {
  title: string;
  numeric?: boolean;
  cell(row: Row): ReactNode;
}

export const figure = <Row,>(title: string, cell: Column<Row>["cell"]): Column<Row> => ({
  title,
  numeric: true,
  cell,
});

interface TableProps<Row> {
  label: string;
  columns: Column<Row>[];
  rows: readonly Row[];
  /** What opens a row, if anything does. Its first cell is then a button. */
  opener?(row: Row): (() => void) | undefined;
}

export function Table<Row>({ label, columns, rows, opener }: TableProps<Row>) {
  return (
    <Scroller className="table">
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map(({ title, numeric }) => (
              <th key={title} scope="col" className={numeric ? "numeric" : undefined}>
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={index}>
              {columns.map(({ title, numeric, cell }, position) => (
                <td key={title} className={numeric ? "numeric" : undefined}>
                  {position === 0 && opener?.(row) ? (
                    <button type="button" className="row-link" onClick={opener(row)}>
                      {cell(row)}
                    </button>
                  ) : (
                    cell(row)
                  )}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </Scroller>
  );
}
