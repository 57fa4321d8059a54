// What it costs to ship and to start.

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { cpuMs } from "../harness/processes.mjs";
import { list } from "../harness/random.mjs";
import { printTable } from "../harness/report.mjs";
import { median } from "../harness/rounds.mjs";
import { bundle, coreWasm } from "../subjects/bundle.mjs";
import { httpSubject } from "../subjects/http.mjs";
import { startFloor, startGateway } from "../subjects/workers.mjs";

const root = join(import.meta.dirname, "../..");
const peers = join(root, "bench/peers");

const gzippedKb = (...files) =>
  files.reduce((sum, bytes) => sum + gzipSync(bytes, { level: 9 }).length, 0) / 1000;

async function printSizes(hasPeers) {
  const scripts = async (source, folder) => (await bundle(source, folder)).map(({ contents }) => contents);
  const ours = [readFileSync(coreWasm), ...(await scripts('export * from "fairlead"', root))];
  const worker = ["index.js", "worker.wasm"].map((name) => readFileSync(join(root, "dist/worker", name)));
  const rows = [
    ['`import "fairlead"` in a browser', gzippedKb(...ours)],
    ["The Worker", gzippedKb(...worker)],
  ];
  const ai = `export { embedMany, generateText, Output, streamText } from "ai";
    export { createOpenAI } from "@ai-sdk/openai"; export { createAnthropic } from "@ai-sdk/anthropic"`;
  if (hasPeers) rows.push(["`ai` with two providers", gzippedKb(...(await scripts(ai, peers)))]);
  printTable(["Size", "KB gzipped"], rows);
}

function wallMs([cwd, code]) {
  const timed = `const began = performance.now(); ${code}; console.log(String(performance.now() - began))`;
  return Number(execFileSync(process.execPath, ["--input-type=module", "--eval", timed], { cwd }));
}

function printImports(rounds, hasPeers) {
  const programs = [[root, 'await (await import("fairlead")).createEngine()']];
  if (hasPeers) programs.push([peers, 'await import("ai")']);
  const times = list(rounds + 1, () => programs.map(wallMs)).slice(1);
  const [ours, ai] = programs.map((_, index) => median(times.map((round) => round[index])));
  const rows = [["Importing `fairlead`, and `createEngine`", ours, ""]];
  if (hasPeers) rows.push(["Importing `ai`", ai, ai / ours]);
  printTable(["Start in Node", "ms", "times ours"], rows);
}

/** workerd's CPU until it listens, and for its first request. */
async function startCosts(bench, start) {
  const server = await start(bench);
  const listening = cpuMs([server.pid]);
  await httpSubject(bench, "", server).load("small", { most: 1 });
  const answered = cpuMs([server.pid]);
  await server.stop();
  return [listening, answered - listening];
}

async function printWorkerStart(bench) {
  await bench.provider.play("small");
  const rounds = [];
  while (rounds.length < bench.rounds) {
    const [floor, ours] = [await startCosts(bench, startFloor), await startCosts(bench, startGateway)];
    rounds.push(ours.map((ms, step) => ms - floor[step]));
  }
  const [start, first] = [0, 1].map((step) => median(rounds.map((round) => round[step])));
  const rows = [
    ["Starting", start],
    ["Its first request", first],
  ];
  printTable(["The Worker, beyond the floor", "CPU, ms"], rows);
}

export default async function startup(bench) {
  const hasPeers = !bench.peers.packages.missing;
  await printSizes(hasPeers);
  printImports(bench.rounds, hasPeers);
  await printWorkerStart(bench);
}
