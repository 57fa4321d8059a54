import { jsonLanguage } from "@codemirror/lang-json";
import { classHighlighter, highlightCode } from "@lezer/highlight";
import { type ReactNode, useMemo } from "react";
import { Verbatim } from "./layout.tsx";

const LONGEST_COLOURED = 50_000;

function coloured(text: string): ReactNode {
  if (text.length > LONGEST_COLOURED) return text;
  const pieces: ReactNode[] = [];
  const put = (piece: string, classes: string) =>
    pieces.push(
      <span key={pieces.length} className={classes}>
        {piece}
      </span>,
    );
  highlightCode(text, jsonLanguage.parser.parse(text), classHighlighter, put, () => pieces.push("\n"));
  return pieces;
}

export function JsonView({ value }: { value: unknown }) {
  return <Verbatim>{useMemo(() => coloured(JSON.stringify(value, null, 2)), [value])}</Verbatim>;
}
