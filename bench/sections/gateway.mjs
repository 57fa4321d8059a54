// The gateway against the floor and the peers, from an OpenAI Chat client.

import { figure, printResults } from "../harness/report.mjs";
import { compareAll } from "../harness/rounds.mjs";
import { startLiteLlm, startTensorZero } from "../peers/gateways.mjs";
import { httpSubject } from "../subjects/http.mjs";
import { startFloor, startGateway } from "../subjects/workers.mjs";

async function startSubjects(bench) {
  const subjects = [
    httpSubject(bench, "No gateway", { base: `${bench.provider.url}/v1` }),
    httpSubject(bench, "Floor", await startFloor(bench)),
    httpSubject(bench, "Fairlead", await startGateway(bench)),
    httpSubject(bench, "Fairlead, to Anthropic", await startGateway(bench), "anthropic"),
    httpSubject(
      bench,
      "Fairlead, with budget, records and audit",
      await startGateway(bench, { stateful: true }),
    ),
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
  printResults("Gateway: CPU per request, in floors", results, ({ cpu }, { name, all }) => {
    if (name === "Floor") return `${figure(cpu)} ms`;
    return cpu ? cpu / all.Floor.cpu : "";
  });
  printResults("Added latency in ms, p50 / p99", prompt, ({ cpu, p50, p99 }, { all }) => {
    const direct = all["No gateway"];
    return cpu ? `${figure(p50 - direct.p50)} / ${figure(p99 - direct.p99)}` : "";
  });
  printResults(
    "Median event, ms later than the floor's",
    paced ? { paced } : {},
    ({ cpu, delay }, { name, all }) => (cpu && name !== "Floor" ? delay - all.Floor.delay : ""),
  );
  printResults("Gateway: peak resident memory, MB", results, ({ peak }) => peak || "");
}
