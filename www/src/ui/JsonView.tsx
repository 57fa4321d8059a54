import { jsonLanguage } from "@codemirror/lang-json";
import { classHighlighter, highlightCode } from "@lezer/highlight";
import { type ReactNode, useMemo } from "react";
import { parseExact } from "./exact.ts";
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

/** Indents JSON text, and changes nothing else in it. */
export function JsonView({ json }: { json: string }) {
  return <Verbatim>{useMemo(() => coloured(JSON.stringify(parseExact(json), null, 2)), [json])}</Verbatim>;
}
