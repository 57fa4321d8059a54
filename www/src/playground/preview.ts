import type { Message } from "fairlead";
import type { Fault } from "../ui/Editor.tsx";
import type { Draft } from "./draft.ts";
import { engineFor } from "./engine.ts";
import type { Faults, Reading } from "./reading.ts";

export interface Preview {
  messages: Message[];
  /** Why it does not render. */
  error?: string;
  faults: Faults;
}

const model = "scripted/echo";

function templateFault(error: string): Fault {
  const [, line, column, message] = error.match(/(\d+):(\d+): (.*)/) ?? [];
  return message
    ? { message: `Line ${line}: ${message}`, line: Number(line), column: Number(column) }
    : { message: error };
}

export async function preview(draft: Draft, { prompt, data, sources }: Reading): Promise<Preview> {
  const engine = await engineFor(draft);
  const faults: Faults = new Map();
  const whole = await engine.render({ prompt, data, model });
  if (whole.success) return { messages: whole.messages, faults };
  // A render stops at its first fault, so each part of the form is tried alone to find them all.
  for (const [place, settings] of sources) {
    const { error } = await engine.render({ prompt: { ...settings, template: "." }, data, model });
    if (error) faults.set(place, { message: error.message.replace(/^prompt\./, "") });
  }
  const settings = faults.has("settings") ? {} : sources.get("settings");
  for (const { id, template } of draft.messages) {
    const { error } = await engine.render({ prompt: { ...settings, template }, data, model });
    if (error?.code === "template") faults.set(`message ${id}`, templateFault(error.message));
  }
  return { messages: [], error: whole.error.message, faults };
}

/** The variable that a fault says is missing. */
export const missingVariable = ({ message }: Fault) => message.match(/^Line \d+: `(\w+)` is undefined/)?.[1];
