// A stored run, and the conversation that its client sent.

import type { Message, RunRecord } from "fairlead";
import { parseExact } from "../ui/exact.ts";
import { textOf } from "../ui/format.ts";
import { adminReply } from "./admin.ts";

export interface StoredRun {
  run: RunRecord;
  json: string;
}

/** Its messages and tool calls keep their numbers as they were written. */
export async function fetchRun(id: string): Promise<StoredRun> {
  const json = await (await adminReply(`/runs/${encodeURIComponent(id)}`)).text();
  const { messages, toolCalls } = parseExact(json) as RunRecord;
  return { run: { ...JSON.parse(json), messages, toolCalls }, json };
}

/** A record has its last attempt's messages, which end with the engine's own if it had to ask again. */
export function askedIn({ messages, validationAttempts }: RunRecord): Message[] {
  const asked = [...(messages ?? [])];
  for (let retry = 1; retry < validationAttempts.length; retry++) {
    const last = asked.at(-1);
    if (!last || !textOf(last).includes("That reply cannot be used:")) break;
    asked.pop();
    if (asked.at(-1)?.role === "assistant") asked.pop();
  }
  return asked;
}

export const isText = ({ content }: Message) =>
  typeof content === "string" || content.every(({ type }) => type === "text");
