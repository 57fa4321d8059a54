// Measures subjects against one another in interleaved rounds.
//
// A subject is `{ name, pids, load(caseName, limits) }`, where `load` resolves as it does in load.mjs.

import { setTimeout as sleep } from "node:timers/promises";
import { cpuMs, peakMb, resetPeak } from "./processes.mjs";

/** V8 is still compiling wasm after several thousand small requests. */
const WARM_UP = { ms: 7000, most: 12_000, concurrency: 8 };
const ROUND = { ms: 200 };
const PACED_ROUNDS = 3;

export function percentile(numbers, fraction) {
  return numbers.toSorted((a, b) => a - b)[
    Math.min(Math.floor(numbers.length * fraction), numbers.length - 1)
  ];
}

export const median = (numbers) => percentile(numbers, 0.5);

/** Those of `names` that the command line did not leave out. */
export const chosen = ({ cases }, names) => names.filter((name) => cases?.includes(name) ?? true);

/** By subject's name: `{ cpu, p50, p99, delay, peak }`, in milliseconds and megabytes. */
export async function compare(bench, name, subjects, warmUp = name === "small" ? WARM_UP : { ms: 1500 }) {
  await bench.provider.play(name);
  const loaded = (subject, limits) =>
    subject.load(name, limits).catch((cause) => {
      throw new Error(`${subject.name} failed on ${name}`, { cause });
    });
  for (const subject of subjects) await loaded(subject, warmUp);
  const runs = subjects.map((subject) => ({ subject, marks: [], batches: [] }));
  for (const { pids } of subjects) resetPeak(pids);
  const rounds = name === "paced" ? Math.min(bench.rounds, PACED_ROUNDS) : bench.rounds;
  for (let round = 0; round < rounds; round++) {
    for (const { subject, marks, batches } of round % 2 ? runs.toReversed() : runs) {
      marks.push(cpuMs(subject.pids));
      batches.push(await loaded(subject, ROUND));
    }
  }
  // A round's CPU is counted up to the start of the next, so work that outlasts a reply is included.
  await sleep(200);
  return Object.fromEntries(runs.map((run) => [run.subject.name, summary(run)]));
}

function summary({ subject, marks, batches }) {
  const ends = [...marks.slice(1), cpuMs(subject.pids)];
  const latencies = batches.flatMap((batch) => batch.latencies);
  return {
    cpu: median(batches.map((batch, round) => (ends[round] - marks[round]) / batch.latencies.length)),
    p50: median(latencies),
    p99: percentile(latencies, 0.99),
    delay: median(batches.flatMap((batch) => batch.delays)),
    peak: peakMb(subject.pids),
  };
}

/** `compare` for each case: results by case, then by subject. */
export async function compareAll(bench, names, subjectsFor) {
  const results = {};
  for (const name of chosen(bench, names)) results[name] = await compare(bench, name, subjectsFor(name));
  return results;
}
