// Reads `.xlsx` files. The build bundles it with its library as `#workbook`, which is loaded on first use.

import readExcelFile from "read-excel-file/universal";
import type { Worksheet } from "../generated/types.ts";

export async function readWorkbook(bytes: ArrayBuffer): Promise<Worksheet[]> {
  const sheets = await readExcelFile(bytes, { trim: false, parseNumber: shownNumber });
  return sheets.map(({ sheet, data }) => ({ name: sheet, rows: data.map((row) => row.map(shownCell)) }));
}

/** A whole number keeps its digits. A fraction gets the 15 that a spreadsheet shows of the 17 that it stores. */
function shownNumber(stored: string): string {
  return /^-?\d+$/.test(stored) ? stored : String(Number(Number(stored).toPrecision(15)));
}

function shownCell(cell: unknown): string {
  if (!(cell instanceof Date)) return String(cell ?? "");
  // A workbook's dates have no zone, and are stored as days, which can fall just short of a second.
  const written = new Date(Math.round(cell.getTime() / 1000) * 1000).toISOString();
  return written.replace(/(T00:00:00)?\.000Z$/, "").replace(/^1899-12-3[01]T/, "");
}
