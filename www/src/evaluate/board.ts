// A run's cells, arranged for the grid as they arrive.

import type { CellStatus, EvalCase, EvalCell, EvalColumn, EvalPlan } from "fairlead/eval";
import { headingsOf } from "./headings.ts";

export type Filter = "all" | "failures" | "disagreements";

/** The repeat that stands for them all: the worst. */
export function worstOf(repeats: readonly EvalCell[]): EvalCell | undefined {
  const order: CellStatus[] = ["error", "fail", "pass", "skipped"];
  return order.map((status) => repeats.find((cell) => cell.status === status)).find(Boolean);
}

/** Changed in place, since copying it for every batch would be quadratic. */
export class Board {
  readonly columns: EvalColumn[];
  readonly headings: string[][];
  readonly cases: EvalCase[];
  readonly tallies: { passed: number; judged: number }[];
  readonly #repeats = new Map<number, EvalCell[]>();
  readonly #finished = new Map<number, number>();
  readonly #failingCases = new Set<number>();
  readonly #passingCases = new Set<number>();

  constructor({ columns, cases }: Pick<EvalPlan, "columns" | "cases">, cells: EvalCell[] = []) {
    this.columns = columns;
    this.headings = headingsOf(columns);
    this.cases = cases;
    this.tallies = columns.map(() => ({ passed: 0, judged: 0 }));
    this.add(cells);
  }

  add(cells: EvalCell[]) {
    for (const cell of cells) {
      const key = cell.case * this.columns.length + cell.column;
      const repeats = this.#repeats.get(key) ?? [];
      repeats.push(cell);
      this.#repeats.set(key, repeats);
      this.#finished.set(cell.case, this.finishedIn(cell.case) + 1);
      const tally = this.tallies[cell.column];
      if (!tally || cell.status === "skipped") continue;
      tally.judged += 1;
      tally.passed += Number(cell.status === "pass");
      (cell.status === "pass" ? this.#passingCases : this.#failingCases).add(cell.case);
    }
  }

  at(caseIndex: number, column: number): readonly EvalCell[] {
    return this.#repeats.get(caseIndex * this.columns.length + column) ?? [];
  }

  finishedIn(caseIndex: number): number {
    return this.#finished.get(caseIndex) ?? 0;
  }

  /** The indexes of the cases to show. */
  rows(filter: Filter, search: string): number[] {
    const term = search.trim().toLowerCase();
    const mentions = (text: string | null) => text?.toLowerCase().includes(term);
    return this.cases.flatMap(({ description, vars }, index) => {
      if (filter !== "all" && !this.#failingCases.has(index)) return [];
      if (filter === "disagreements" && !this.#passingCases.has(index)) return [];
      const isFound =
        !term ||
        [description, ...Object.values(vars)].some(mentions) ||
        this.columns.some((_, column) => this.at(index, column).some(({ output }) => mentions(output)));
      return isFound ? [index] : [];
    });
  }
}
