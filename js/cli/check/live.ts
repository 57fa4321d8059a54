// Prints what `engine.checkLive` found. The trials themselves are in src/engine/live.rs.

import { messageOf } from "../../errors.ts";
import type { LiveCheck, LiveTrial } from "../../generated/types.ts";
import type { Engine } from "../../types/engine.ts";
import { columns, FAILED, UsageError } from "../command.ts";

export async function checkLive(
  engine: Engine,
  models: string[] | undefined,
  asJson = false,
): Promise<number> {
  if (process.stderr.isTTY) console.error("Calling each candidate. This can take a minute.");
  const checks = await engine.checkLive(models).catch((error: unknown) => {
    throw new UsageError(messageOf(error));
  });
  const trials = checks.flatMap((check) => check.trials);
  const failures = trials.filter((trial) => trial.error).length;
  if (asJson) console.log(JSON.stringify(checks, null, 2));
  else console.log([...checks.map(describe), summary(trials, failures)].join("\n\n"));
  return failures > 0 || trials.length === 0 ? FAILED : 0;
}

function describe({ model, vendor, skipped, trials }: LiveCheck): string {
  const title = `${model} at ${vendor}`;
  if (skipped) return `${title}: skipped, as ${skipped}`;
  const rows = trials.map(({ name, error, durationMs, costUsd, answer }) => [
    name,
    error ? "FAILED" : "ok",
    `${(durationMs / 1000).toFixed(1)} s`,
    costUsd === null ? "no price" : dollars(costUsd),
    printable(answer),
  ]);
  const lines = columns(rows).split("\n");
  return [title, ...trials.flatMap((trial, at) => [lines[at], ...notesOn(trial)])].join("\n");
}

function notesOn({ adapted, error }: LiveTrial): string[] {
  const notes = adapted.map((note) => `adapted: ${note}`);
  if (error) notes.push(`${error.class}: ${error.message}`);
  return notes.map((note) => `    ${printable(note)}`);
}

function summary(trials: LiveTrial[], failures: number): string {
  if (trials.length === 0) return "Nothing was tried. Set a key, or name a model with --model.";
  const prices = trials.flatMap(({ costUsd }) => costUsd ?? []);
  const total = dollars(prices.reduce((sum, price) => sum + price, 0));
  const unpriced = prices.length < trials.length ? ", not counting the calls that have no price" : "";
  return `${trials.length - failures} of ${trials.length} trials worked. They cost ${total}${unpriced}.`;
}

function dollars(amount: number): string {
  return `$${amount.toFixed(5)}`;
}

/** A provider's text must not steer the terminal. */
function printable(text: string): string {
  return text.replace(/\p{Cc}+/gu, " ");
}
