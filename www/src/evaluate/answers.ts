// The cache of answers, so that editing an assertion costs no calls.

import { get, set } from "idb-keyval";
import { database, readUnder, write } from "../storage/database.ts";

const ANSWER = "answer/";
/** The engine ignores older answers. */
const KEPT_MS = 14 * 86_400_000;

interface Answer {
  savedAt: number;
  text: string;
}

/** A cache that fails only costs calls, and the page reports failing storage when it saves the run. */
export const answers = {
  get: async (key: string) => (await get<Answer>(ANSWER + key, database).catch(() => undefined))?.text,
  set: (key: string, text: string) =>
    set(ANSWER + key, { savedAt: Date.now(), text }, database).catch(() => {}),
};

export async function removeOldAnswers() {
  const old = [...(await readUnder<Answer>(ANSWER))].filter(
    ([, { savedAt }]) => Date.now() - savedAt > KEPT_MS,
  );
  await write(Object.fromEntries(old.map(([key]) => [ANSWER + key, undefined])));
}
