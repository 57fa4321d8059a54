import { createEngine, type Engine, type Message } from "fairlead";
import type { Fault } from "../ui/Editor.tsx";
import type { Draft, Reading } from "./draft.ts";

export interface Preview {
  messages: Message[];
  /** Why it does not render. */
  error?: string;
  /** By message id. */
  faults: Map<number, Fault[]>;
}

const model = "scripted/echo";
let renderer: Promise<Engine> | undefined;

function faultIn(error: string): Fault {
  const [, line, column, message] = error.match(/(\d+):(\d+): (.*)/) ?? [];
  return message ? { message, line: Number(line), column: Number(column) } : { message: error };
}

export async function preview(draft: Draft, { prompt, data }: Reading): Promise<Preview> {
  renderer ??= createEngine({ logger() {} });
  const engine = await renderer;
  const faults: Preview["faults"] = new Map();
  const whole = await engine.render({ prompt, data, model });
  if (whole.success) return { messages: whole.messages, faults };
  // A render stops at its first fault, so each message is tried alone to find them all.
  for (const { id, template } of draft.messages) {
    const { error } = await engine.render({ template, data, model });
    if (error?.code === "template") faults.set(id, [faultIn(error.message)]);
  }
  return { messages: [], error: whole.error.message, faults };
}

/** The variable that a fault says is missing. */
export const missingVariable = ({ message }: Fault) => message.match(/^`(\w+)` is undefined/)?.[1];
