// biome-ignore-all lint/a11y/useSemanticElements: a virtual grid places its cells itself, which a table forbids
// biome-ignore-all lint/a11y/useFocusableInteractive: the grid holds the focus, and names its active cell
// biome-ignore-all lint/a11y/useKeyWithClickEvents: the grid handles the keys for every cell
import { defaultRangeExtractor, type Range, useVirtualizer, type VirtualItem } from "@tanstack/react-virtual";
import type { ColumnSummary } from "fairlead/eval";
import {
  type KeyboardEvent,
  memo,
  useCallback,
  useId,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
} from "react";
import { count, plural, spend } from "../ui/format.ts";
import { Meter } from "../ui/layout.tsx";
import { duration, percent, usd } from "../ui/rules.ts";
import { type Board, worstOf } from "./board.ts";
import { CaseTitle } from "./CaseTitle.tsx";
import "../styles/grid.css";

const HEAD_HEIGHT = 118;
const ROW_HEIGHT = 58;
const LEAST_COLUMN_WIDTH = 210;
/** Tells how much of an output a cell can show. Laying out the rest would only cost time. */
const LEAST_LETTER_WIDTH = 6;

function ColumnHead({ board, column, summary }: { board: Board; column: number; summary?: ColumnSummary }) {
  const { passed = 0, judged = 0 } = board.tallies[column] ?? {};
  const rate = summary ? summary.passRate : judged > 0 ? passed / judged : null;
  return (
    <>
      <div className="mono column-name" title={board.columns[column]?.label}>
        {board.headings[column]?.map((line) => (
          <div key={line}>{line}</div>
        ))}
      </div>
      <span className="clipped">
        <strong>{percent(rate)}</strong>{" "}
        {summary?.interval && <small>95% CI {summary.interval.map(percent).join("–")}</small>}
      </span>
      <Meter parts={{ good: rate ?? 0, bad: rate === null ? 0 : 1 - rate }} />
      <small className="clipped">
        {count(passed)}/{count(judged)}
        {summary && ` · ${spend(summary.costUsd, summary.costIncomplete, usd)}`}
        {summary?.latencyMs && ` · p50 ${duration(summary.latencyMs.p50)}`}
      </small>
    </>
  );
}

interface RowProps {
  gridId: string;
  board: Board;
  /** Changes when the case gains a cell, which the board itself does not show. */
  finished: number;
  caseIndex: number;
  row: number;
  caseWidth: number;
  columns: VirtualItem[];
  activeColumn?: number;
  blank: string;
  onOpen(row: number, column: number): void;
}

/** Drawn again only when it changes, so scrolling costs no more than the rows that come into view. */
const Row = memo(
  ({ gridId, board, caseIndex, row, caseWidth, columns, activeColumn, blank, onOpen }: RowProps) => (
    <div
      role="row"
      aria-rowindex={row + 2}
      style={{ top: HEAD_HEIGHT + row * ROW_HEIGHT, height: ROW_HEIGHT }}
    >
      <div role="rowheader" aria-colindex={1} className="grid-case" style={{ width: caseWidth }}>
        <small>{caseIndex + 1}</small>
        <CaseTitle {...board.cases[caseIndex]} />
      </div>
      {columns.map(({ index: column, start: left, size }) => {
        const repeats = board.at(caseIndex, column);
        const cell = worstOf(repeats);
        const passed = repeats.filter(({ status }) => status === "pass").length;
        return (
          <div
            key={column}
            id={`${gridId}-${row}-${column}`}
            role="gridcell"
            aria-colindex={column + 2}
            data-status={cell?.status}
            data-active={column === activeColumn || undefined}
            style={{ left, width: size }}
            onClick={() => onOpen(row, column)}
          >
            {cell ? (
              <>
                <b>
                  {repeats.length > 1 ? `${cell.status} · ${passed}/${repeats.length} passed` : cell.status}
                </b>
                {cell.latencyMs !== null && (
                  <small className="latency">{cell.cached ? "cached" : duration(cell.latencyMs)}</small>
                )}
                <span className="mono clipped">
                  {(cell.output || cell.reason).slice(0, size / LEAST_LETTER_WIDTH)}
                </span>
              </>
            ) : (
              <small>{blank}</small>
            )}
          </div>
        );
      })}
    </div>
  ),
);

const within = (index: number, length: number) => Math.max(0, Math.min(index, length - 1));

const including = (index: number) => (range: Range) =>
  [...new Set([...defaultRangeExtractor(range), index])].sort((a, b) => a - b);

/** Where a key moves the cursor, before it is kept within the grid. */
function moveOf(event: KeyboardEvent, row: number, column: number): [number, number] | undefined {
  const page = Math.max(1, Math.floor((event.currentTarget.clientHeight - HEAD_HEIGHT) / ROW_HEIGHT));
  const toEdge = event.ctrlKey || event.metaKey;
  const moves: Record<string, [number, number]> = {
    ArrowUp: [row - 1, column],
    ArrowDown: [row + 1, column],
    ArrowLeft: [row, column - 1],
    ArrowRight: [row, column + 1],
    PageUp: [row - page, column],
    PageDown: [row + page, column],
    Home: [toEdge ? 0 : row, 0],
    End: [toEdge ? Infinity : row, Infinity],
  };
  return moves[event.key];
}

interface GridProps {
  board: Board;
  rows: number[];
  summaries?: ColumnSummary[];
  isRunning: boolean;
  onOpen(caseIndex: number, column: number): void;
}

/** Draws only the cells in view, and the one that the keyboard is on. */
export function Grid({ board, rows, summaries, isRunning, onOpen }: GridProps) {
  const id = useId();
  const scroller = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  const [cursor, setCursor] = useState({ row: 0, column: 0 });
  const columnCount = board.columns.length;
  const active = { row: within(cursor.row, rows.length), column: within(cursor.column, columnCount) };
  const caseWidth = Math.round(Math.min(320, Math.max(150, width * 0.3)));
  const columnWidth = Math.max(LEAST_COLUMN_WIDTH, Math.floor((width - caseWidth) / columnCount));

  const down = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    paddingStart: HEAD_HEIGHT,
    scrollPaddingStart: HEAD_HEIGHT,
    overscan: 3,
    rangeExtractor: including(active.row),
  });
  const across = useVirtualizer({
    horizontal: true,
    count: columnCount,
    getScrollElement: () => scroller.current,
    estimateSize: () => columnWidth,
    paddingStart: caseWidth,
    scrollPaddingStart: caseWidth,
    rangeExtractor: useMemo(() => including(active.column), [active.column]),
    overscan: 0,
  });
  // The sizes that it has cached depend on the width.
  useLayoutEffect(() => across.measure(), [across, columnWidth]);
  useLayoutEffect(() => {
    const measure = () => setWidth(scroller.current?.clientWidth ?? 0);
    const observer = new ResizeObserver(measure);
    if (scroller.current) observer.observe(scroller.current);
    measure();
    return () => observer.disconnect();
  }, []);

  const latest = useRef({ rows, onOpen });
  useLayoutEffect(() => {
    latest.current = { rows, onOpen };
  });
  const open = useCallback(
    (row: number, column: number) => {
      const caseIndex = latest.current.rows[row];
      setCursor({ row, column });
      if (caseIndex !== undefined && board.at(caseIndex, column).length > 0)
        latest.current.onOpen(caseIndex, column);
    },
    [board],
  );
  function onKeyDown(event: KeyboardEvent) {
    const move = moveOf(event, active.row, active.column);
    if (move) {
      const next = { row: within(move[0], rows.length), column: within(move[1], columnCount) };
      setCursor(next);
      down.scrollToIndex(next.row);
      across.scrollToIndex(next.column);
    } else if (event.key === "Enter" || event.key === " ") open(active.row, active.column);
    else return;
    event.preventDefault();
  }

  const [drawnRows, columns] = [down.getVirtualItems(), across.getVirtualItems()];
  // A grid that was hidden draws no cell until it has been measured.
  const hasCells = drawnRows.length > 0 && columns.length > 0;
  return (
    <div
      ref={scroller}
      className="grid"
      role="grid"
      aria-label="Results"
      aria-rowcount={rows.length + 1}
      aria-colcount={columnCount + 1}
      aria-activedescendant={hasCells ? `${id}-${active.row}-${active.column}` : undefined}
      tabIndex={0}
      onKeyDown={onKeyDown}
    >
      <div style={{ height: down.getTotalSize(), width: across.getTotalSize() }}>
        <div role="row" aria-rowindex={1} className="grid-head" style={{ height: HEAD_HEIGHT }}>
          <div role="columnheader" aria-colindex={1} className="grid-case" style={{ width: caseWidth }}>
            {rows.length < board.cases.length && `${count(rows.length)} of `}
            {plural(board.cases.length, "case")}
          </div>
          {columns.map(({ index, start, size }) => (
            <div
              key={index}
              role="columnheader"
              aria-colindex={index + 2}
              style={{ left: start, width: size }}
            >
              <ColumnHead board={board} column={index} summary={summaries?.[index]} />
            </div>
          ))}
        </div>
        {drawnRows.map(({ index: row }) => {
          const caseIndex = rows[row] ?? 0;
          return (
            <Row
              key={caseIndex}
              gridId={id}
              board={board}
              finished={board.finishedIn(caseIndex)}
              caseIndex={caseIndex}
              row={row}
              caseWidth={caseWidth}
              columns={columns}
              activeColumn={row === active.row ? active.column : undefined}
              blank={isRunning ? "waiting" : "not run"}
              onOpen={open}
            />
          );
        })}
      </div>
    </div>
  );
}
