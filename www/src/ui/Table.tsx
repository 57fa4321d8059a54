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
  /** Makes each row's first cell a button. */
  onOpen?(row: Row): void;
}

export function Table<Row>({ label, columns, rows, onOpen }: TableProps<Row>) {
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
                  {onOpen && position === 0 ? (
                    <button type="button" className="row-link" onClick={() => onOpen(row)}>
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
