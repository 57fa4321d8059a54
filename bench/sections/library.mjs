// The library against `ai`, `openai` and bare `fetch`, in Node.

import { atLeast, figure, printResults, printTable } from "../harness/report.mjs";
import { compareAll } from "../harness/rounds.mjs";
import { ableTo, libraries, nodeSubject } from "../subjects/libraries.mjs";

const TIMES_LESS_AT_LEAST = {
  ai: { small: 2, large: 1.25, burst: 10, paced: 3 },
  openai: { small: 1, large: 1, burst: 1, paced: 1 },
};
const CASES = ["small", "large", "burst", "paced", "tools", "image", "embeddings", "typed", "partial"];

export default async function library(bench) {
  const subjects = await Promise.all(libraries(bench).map((entry) => nodeSubject(bench, ...entry)));
  const results = await compareAll(bench, CASES, ableTo(subjects));
  printResults("Node: CPU per call, ms", results, ({ cpu }) => cpu);
  printResults("Times Fairlead's CPU", results, ({ cpu }, { name, test, all }) => {
    const limits = TIMES_LESS_AT_LEAST[name];
    return limits ? atLeast(`${name} over the library, ${test}`, cpu / all.Fairlead.cpu, limits[test]) : "";
  });
  const prompt = Object.fromEntries(Object.entries(results).filter(([test]) => CASES.indexOf(test) < 3));
  printResults("Latency in ms, p50 / p99", prompt, ({ p50, p99 }) => `${figure(p50)} / ${figure(p99)}`);
  const delays = Object.entries(results.paced ?? {}).filter(([, { delay }]) => delay !== undefined);
  printTable(
    ["Median event, ms after it was due", "paced"],
    delays.map(([name, { delay }]) => [name, delay]),
  );
  printResults("Peak resident memory, MB", results, ({ peak }) => peak);
}
