// The gateway against the floor and the peers, from an OpenAI Chat client.

import { atMost, figure, printResults } from "../harness/report.mjs";
import { compareAll } from "../harness/rounds.mjs";
import { startLiteLlm, startTensorZero } from "../peers/gateways.mjs";
import { httpSubject } from "../subjects/http.mjs";
import { startFloor, startGateway } from "../subjects/workers.mjs";

const FLOORS_AT_MOST = {
  Fairlead: { small: 1.25, large: 1.3, burst: 3, paced: 2.5 },
  "Fairlead, to Anthropic": { small: 1.4, large: 1.6, burst: 4, paced: 3 },
  "Fairlead, with budget, records and audit": { small: 4, large: 2.5, burst: 6, paced: 3 },
};
const LATER_THAN_FLOOR_MS = 2;

async function startSubjects(bench) {
  const [equal, translated, stateful] = Object.keys(FLOORS_AT_MOST);
  const subjects = [
    httpSubject(bench, "No gateway", { base: `${bench.provider.url}/v1` }),
    httpSubject(bench, "Floor", await startFloor(bench)),
    httpSubject(bench, equal, await startGateway(bench)),
    httpSubject(bench, translated, await startGateway(bench), "anthropic"),
    httpSubject(bench, stateful, await startGateway(bench, { stateful: true })),
  ];
  for (const [name, start] of Object.entries({ TensorZero: startTensorZero, LiteLLM: startLiteLlm })) {
    if (bench.peers[name.toLowerCase()].missing) continue;
    subjects.push(httpSubject(bench, name, await start(bench)));
    subjects.push(httpSubject(bench, `${name}, to Anthropic`, await start(bench), "anthropic"));
  }
  return subjects;
}

export default async function gateway(bench) {
  const subjects = await startSubjects(bench);
  const { paced, ...prompt } = await compareAll(bench, ["small", "large", "burst", "paced"], () => subjects);
  const results = { ...prompt, ...(paced && { paced }) };
  printResults("Gateway: CPU per request, in floors", results, ({ cpu }, { name, test, all }) => {
    if (name === "Floor") return `${figure(cpu)} ms`;
    return cpu ? atMost(`${name}, ${test}, floors`, cpu / all.Floor.cpu, FLOORS_AT_MOST[name]?.[test]) : "";
  });
  printResults("Added latency in ms, p50 / p99", prompt, ({ cpu, p50, p99 }, { all }) => {
    const direct = all["No gateway"];
    return cpu ? `${figure(p50 - direct.p50)} / ${figure(p99 - direct.p99)}` : "";
  });
  printResults(
    "Median event, ms later than the floor's",
    paced ? { paced } : {},
    ({ cpu, delay }, { name, all }) => {
      const limit = name in FLOORS_AT_MOST ? LATER_THAN_FLOOR_MS : undefined;
      return cpu && name !== "Floor" ? atMost(`${name}, ms late`, delay - all.Floor.delay, limit) : "";
    },
  );
  printResults("Peak resident memory, MB", results, ({ peak }) => peak || "");
}
