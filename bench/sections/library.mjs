// The library against `ai`, `openai` and bare `fetch`, in Node.

import { figure, printResults, printTable } from "../harness/report.mjs";
import { compareAll } from "../harness/rounds.mjs";
import { ableTo, libraries, nodeSubject } from "../subjects/libraries.mjs";

const CASES = [
  "small",
  "large",
  "burst",
  "paced",
  "tools",
  "image",
  "embeddings",
  "typed",
  "partial",
  "loop",
  "loopStream",
];

export default async function library(bench) {
  const subjects = await Promise.all(libraries(bench).map((entry) => nodeSubject(bench, ...entry)));
  const results = await compareAll(bench, CASES, ableTo(subjects));
  printResults("Node: CPU per call, ms", results, ({ cpu }) => cpu);
  printResults("Times Fairlead's CPU", results, ({ cpu }, { name, all }) =>
    ["openai", "ai"].includes(name) ? cpu / all.Fairlead.cpu : "",
  );
  const prompt = Object.fromEntries(Object.entries(results).filter(([test]) => CASES.indexOf(test) < 3));
  printResults("Latency in ms, p50 / p99", prompt, ({ p50, p99 }) => `${figure(p50)} / ${figure(p99)}`);
  const delays = Object.entries(results.paced ?? {}).filter(([, { delay }]) => delay !== undefined);
  printTable(
    ["Median event, ms after it was due", "paced"],
    delays.map(([name, { delay }]) => [name, delay]),
  );
  printResults("Node: peak resident memory, MB", results, ({ peak }) => peak);
}
