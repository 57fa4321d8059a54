import { jinja } from "@codemirror/lang-jinja";
import { json } from "@codemirror/lang-json";
import { yaml } from "@codemirror/lang-yaml";
import { syntaxHighlighting } from "@codemirror/language";
import { type Diagnostic, setDiagnostics } from "@codemirror/lint";
import type { Text } from "@codemirror/state";
import { EditorView } from "@codemirror/view";
import { classHighlighter } from "@lezer/highlight";
import CodeMirror from "@uiw/react-codemirror";
import { useEffect, useMemo, useState } from "react";
import "../styles/editor.css";

const languages = { jinja, json, yaml, text: () => [] };
export type Language = keyof typeof languages;

/** Lines and columns count from 1, and columns count characters. */
export interface Fault {
  message: string;
  line?: number | null;
  column?: number;
}

export interface EditorProps {
  label: string;
  language: Language;
  value: string;
  placeholder?: string;
  /** Fills its parent and numbers its lines, where otherwise it grows with its text. */
  isFile?: boolean;
  faults?: Fault[];
  onChange(value: string): void;
}

/** Underlines the word at the fault's column, or else its line. */
function place({ message, line: number, column }: Fault, text: Text): Diagnostic[] {
  if (!number || number > text.lines) return [];
  const line = text.line(number);
  const lead = column ? [...line.text].slice(0, column - 1).join("") : line.text.match(/^\s*/)?.[0];
  const from = line.from + (lead?.length ?? 0);
  const word = text.sliceString(from, line.to).match(column ? /^[\w.]+|^./ : /.*/)?.[0] ?? "";
  return [{ from, to: from + word.length, severity: "error", message }];
}

/** A dropped file is the page's to add. Left alone, the editor would paste it into the text as well. */
const leavesFiles = EditorView.domEventHandlers({
  drop: (event) => Boolean(event.dataTransfer?.files.length),
});

export function Editor({ label, language, isFile = false, faults, ...rest }: EditorProps) {
  const [view, setView] = useState<EditorView>();
  const extensions = useMemo(
    () => [
      languages[language](),
      syntaxHighlighting(classHighlighter),
      EditorView.lineWrapping,
      leavesFiles,
      EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" }),
    ],
    [language, label],
  );
  const setup = useMemo(
    () => ({
      lineNumbers: isFile,
      foldGutter: false,
      highlightActiveLine: false,
      highlightActiveLineGutter: false,
      highlightSelectionMatches: false,
      syntaxHighlighting: false,
      autocompletion: false,
      closeBrackets: false,
      drawSelection: false,
    }),
    [isFile],
  );
  useEffect(() => {
    view?.dispatch(
      setDiagnostics(view.state, faults?.flatMap((fault) => place(fault, view.state.doc)) ?? []),
    );
  }, [view, faults]);

  return (
    <CodeMirror
      className={isFile ? "editor file" : "editor"}
      theme="none"
      indentWithTab={false}
      basicSetup={setup}
      extensions={extensions}
      onCreateEditor={setView}
      {...rest}
    />
  );
}
