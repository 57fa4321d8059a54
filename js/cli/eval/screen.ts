// What `fairlead eval` shows and asks while it runs. It all goes to standard error.

import { createInterface } from "node:readline/promises";
import type { EvalProgress } from "../../generated/types.ts";

const BAR_WIDTH = 24;
/** How often a log that is not a terminal gets a line. */
const LOG_EVERY_MS = 10_000;

/** A message can quote a suite, whose control characters must not act on the terminal. */
function printable(message: string): string {
  return message.replace(
    /(?!\n)[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
    (letter) => `\\u{${letter.charCodeAt(0).toString(16)}}`,
  );
}

export function say(message: string): void {
  for (const line of printable(message).split("\n")) console.error(`fairlead: ${line}`);
}

export function progressBar(): { show(progress: EvalProgress): void; clear(): void } {
  const { stderr } = process;
  let loggedAt = 0;
  return {
    show({ done, total, failed, errors, costUsd, elapsedMs }) {
      const left = Math.ceil(((total - done) * elapsedMs) / done / 1000);
      const facts = [`${done}/${total}`, failed && `${failed} failed`, errors && `${errors} errors`];
      const line = [...facts, costUsd && `$${costUsd.toFixed(4)}`, left && `${left} s left`]
        .filter(Boolean)
        .join(" · ");
      if (stderr.isTTY) {
        const bar = "█".repeat(Math.floor((BAR_WIDTH * done) / total)).padEnd(BAR_WIDTH, "░");
        stderr.write(`\r${`${bar} ${line}`.slice(0, (stderr.columns || 80) - 1)}\x1b[K`);
      } else if (elapsedMs - loggedAt >= LOG_EVERY_MS) {
        loggedAt = elapsedMs;
        say(line);
      }
    },
    clear: () => void (stderr.isTTY && stderr.write("\r\x1b[K")),
  };
}

/** False wherever nobody can answer. */
export async function confirm(question: string): Promise<boolean> {
  if (!process.stdin.isTTY || !process.stderr.isTTY) return false;
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  try {
    return /^y(es)?$/i.test(
      (await terminal.question(`${printable(question)} [y/N] `).catch(() => "")).trim(),
    );
  } finally {
    terminal.close();
  }
}
