// Memory under load, and over time. Wasm memory never shrinks, so its size is also its peak.

import { ok } from "node:assert";
import { setTimeout as sleep } from "node:timers/promises";
import { makeCase } from "../harness/cases.mjs";
import { freePort, peakMb, resetPeak } from "../harness/processes.mjs";
import { printTable } from "../harness/report.mjs";
import { chosen } from "../harness/rounds.mjs";
import { CLIENTS } from "../subjects/clients.mjs";
import { watchHeaps } from "../subjects/heaps.mjs";
import { httpSubject, post } from "../subjects/http.mjs";
import { nodeSubject } from "../subjects/libraries.mjs";
import { startGateway } from "../subjects/workers.mjs";

const total = ({ wasm, js }) => wasm + js;

async function watchedGateway(bench, options) {
  const port = await freePort();
  const server = await startGateway(bench, { ...options, flags: [`--inspector-addr=127.0.0.1:${port}`] });
  return { server, subject: httpSubject(bench, "", server, options?.model), heaps: await watchHeaps(port) };
}

async function watchedLibrary(bench) {
  const [port, module] = [await freePort(), import.meta.resolve("../subjects/fairlead.mjs")];
  const subject = await nodeSubject(bench, "", module, [`--inspect=127.0.0.1:${port}`]);
  return { subject, heaps: await watchHeaps(port) };
}

/** The heaps while the provider keeps all of `concurrency` requests waiting. */
async function crowded(bench, title, name, concurrency, afterMs) {
  const { subject, heaps } = await watchedGateway(bench, { stateful: true, model: "anthropic" });
  await bench.provider.play(name);
  resetPeak(subject.pids);
  const idle = peakMb(subject.pids);
  const sampling = sleep(afterMs).then(heaps);
  const [during] = await Promise.all([sampling, subject.load(name, { most: concurrency, concurrency })]);
  const { wasm } = await heaps();
  return [title, wasm, during.js, wasm + during.js, peakMb(subject.pids) - idle];
}

function change(title, before, after) {
  const growth = total(after) - total(before);
  return [title, before.wasm, after.wasm, before.js, after.js, growth];
}

/** The client reads a tenth of the stream, stalls while the provider has more, then reads the rest. */
async function slowClient(bench) {
  const { server, heaps } = await watchedGateway(bench, { stateful: true });
  await bench.provider.play("endless");
  const test = makeCase("endless", bench.seed);
  const events = test.pieces.length * test.repeats;
  const response = await post(
    server.base + CLIENTS.chat.path,
    JSON.stringify(CLIENTS.chat.body(test, "chat")),
  );
  const samples = [];
  let [lineEnds, tail] = [0, ""];
  for await (const chunk of response) {
    for (let at = chunk.indexOf(10); at >= 0; at = chunk.indexOf(10, at + 1)) lineEnds += 1;
    tail = (tail + chunk.subarray(-20)).slice(-20);
    if (lineEnds / 2 < events * [0.1, 0.9, Infinity][samples.length]) continue;
    await sleep(1500);
    samples.push(await heaps());
  }
  ok(lineEnds / 2 > events && tail.endsWith("[DONE]\n\n"), "the long stream arrived incomplete");
  return change(`a stream of ${events.toLocaleString("en")} events behind a slow client`, ...samples);
}

async function manyRequests(bench, where, { subject, heaps }) {
  const count = bench.quick ? 10_000 : 100_000;
  const send = async (most) => {
    for (const [name, share] of Object.entries({ small: 0.98, burst: 0.02 })) {
      await bench.provider.play(name);
      await subject.load(name, { most: most * share, concurrency: 8 });
    }
    await sleep(1000);
    return heaps();
  };
  return change(`${count.toLocaleString("en")} requests ${where}`, await send(count / 10), await send(count));
}

const UNDER_LOAD = {
  held: (bench) => crowded(bench, "500 open streams", "held", 500, 3000),
  huge: (bench) => crowded(bench, "8 requests of 4 MB", "huge", 8, 900),
};
const OVER_TIME = {
  endless: slowClient,
  "many-gateway": async (bench) => manyRequests(bench, "to the gateway", await watchedGateway(bench)),
  "many-library": async (bench) => manyRequests(bench, "from the library", await watchedLibrary(bench)),
};

async function rowsOf(bench, jobs) {
  const rows = [];
  for (const name of chosen(bench, Object.keys(jobs))) rows.push(await jobs[name](bench));
  return rows;
}

export default async function memory(bench) {
  const underLoad = ["Gateway memory under load, MB", "wasm", "JavaScript", "both", "added to the process"];
  printTable(underLoad, await rowsOf(bench, UNDER_LOAD));
  const overTime = ["Memory over time, MB", "wasm before", "after", "JavaScript before", "after", "growth"];
  printTable(overTime, await rowsOf(bench, OVER_TIME));
}
