// `fairlead-server` against the native peers, from an OpenAI Chat client.

import { ok } from "node:assert";
import { once } from "node:events";
import { existsSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { startPostgres } from "../../tests/support/postgres.mjs";
import { makeCase } from "../harness/cases.mjs";
import { cpuMs, peakMb, resetPeak, withChildren } from "../harness/processes.mjs";
import { figure, printResults, printTable } from "../harness/report.mjs";
import { chosen, compare, median, percentile } from "../harness/rounds.mjs";
import { startSmg, startTensorZero } from "../peers/gateways.mjs";
import { CLIENTS } from "../subjects/clients.mjs";
import { httpSubject, post } from "../subjects/http.mjs";
import { SERVER, startServer } from "../subjects/server.mjs";

const PEERS = { TensorZero: startTensorZero, SMG: startSmg };
const DIRECT = "No gateway";
const ON_POSTGRES = "Fairlead, with budget, records and audit on Postgres";
/** Nothing here is compiled as it runs, so only caches and pools need to fill. */
const WARM_UP = { ms: 1000 };
const CROWD = { ms: 1000, concurrency: 64 };
const OPEN_STREAMS = 5000;
const OPENED_AT_ONCE = 20;

/** Its connections outlast the pause between rounds, so that a round does not measure their handshakes. */
function withAgent(bench, server) {
  const { Agent } = server.base.startsWith("https:") ? https : http;
  return { ...server, agent: new Agent({ keepAlive: true, ca: bench.provider.certificate.cert }) };
}

async function startSubjects(bench, postgres) {
  const state = await postgres?.createDatabase();
  const starts = [
    ["Fairlead", () => startServer(bench)],
    ["Fairlead, to Anthropic", () => startServer(bench), "anthropic"],
    ["Fairlead, with TLS on both sides", () => startServer(bench, { tls: true })],
    ["Fairlead, with budget, records and audit on SQLite", () => startServer(bench, { stateful: true })],
    ...(state ? [[ON_POSTGRES, () => startServer(bench, { stateful: true, state })]] : []),
    ...Object.entries(PEERS)
      .filter(([name]) => !bench.peers[name.toLowerCase()].missing)
      .map(([name, start]) => [name, () => start(bench)]),
  ];
  const subjects = [httpSubject(bench, DIRECT, withAgent(bench, { base: `${bench.provider.url}/v1` }))];
  await bench.provider.play("small");
  await subjects[0].load("small", { most: 1 });
  for (const [name, start, model] of starts) {
    const began = performance.now();
    const subject = httpSubject(bench, name, withAgent(bench, await start()), model);
    await subject.load("small", { most: 1 });
    subjects.push({ ...subject, startMs: performance.now() - began, idleMb: peakMb(subject.pids) });
  }
  return subjects;
}

async function printCases(bench, subjects) {
  const results = {};
  for (const name of chosen(bench, ["small", "busy", "large", "burst", "paced"]))
    results[name] = await compare(bench, name, subjects, WARM_UP);
  printResults("Server: CPU per request, ms", results, ({ cpu }) => (cpu ? cpu.toFixed(3) : ""));
  printResults("Server: CPU as a share of the better peer's", results, ({ cpu }, { all }) => {
    const best = Math.min(...Object.keys(PEERS).map((name) => all[name]?.cpu ?? Infinity));
    return cpu && best < Infinity ? cpu / best : "";
  });
  const { busy, paced, ...prompt } = results;
  printResults("Server: added latency in ms, p50 / p99", prompt, ({ cpu, p50, p99 }, { all }) =>
    cpu ? `${figure(p50 - all[DIRECT].p50)} / ${figure(p99 - all[DIRECT].p99)}` : "",
  );
  printResults("Server: peak resident memory, MB", results, ({ peak }) => peak || "");
}

/** The client and the provider share the cores with the gateway, so the direct row is the most there can be. */
async function printThroughput(bench, subjects, postgres) {
  await bench.provider.play("small");
  const databaseMs = () => (postgres ? cpuMs(withChildren(postgres.pid)) : 0);
  const runs = subjects.map((subject) => ({ subject, rounds: [] }));
  for (const subject of subjects) await subject.load("small", CROWD);
  for (let round = 0; round < Math.min(bench.rounds, 3); round++) {
    for (const { subject, rounds } of runs) {
      const before = { at: performance.now(), cpu: cpuMs(subject.pids), database: databaseMs() };
      const { latencies } = await subject.load("small", CROWD);
      rounds.push({
        perSecond: (latencies.length * 1000) / (performance.now() - before.at),
        p99: percentile(latencies, 0.99),
        cpu: (cpuMs(subject.pids) - before.cpu) / latencies.length,
        database: (databaseMs() - before.database) / latencies.length,
      });
    }
  }
  const rows = runs.map(({ subject, rounds }) => {
    const middle = (key) => median(rounds.map((round) => round[key]));
    const inDatabase = subject.name === ON_POSTGRES ? ` + ${middle("database").toFixed(3)} in Postgres` : "";
    const cpu = middle("cpu") ? middle("cpu").toFixed(3) + inDatabase : "";
    return [subject.name, middle("perSecond"), middle("p99"), cpu];
  });
  const title = `Server: small requests, ${CROWD.concurrency} at a time`;
  printTable([title, "requests a second", "p99, ms", "CPU per request, ms"], rows);
}

/** Opens agent-sized streams, reads each one's first content, and holds them all open. */
async function holdStreams(bench, title, options, model) {
  const server = withAgent(bench, await startServer(bench, { stateful: true, ...options }));
  await bench.provider.play("agent");
  const body = Buffer.from(JSON.stringify(CLIENTS.chat.body(makeCase("agent", bench.seed), model)));
  resetPeak([server.pid]);
  const responses = [];
  const open = async () => {
    for (let count = 0; count < OPEN_STREAMS / OPENED_AT_ONCE; count++) {
      const response = await post(server.base + CLIENTS.chat.path, body, server.agent);
      ok(response.statusCode === 200, `a stream got ${response.statusCode}`);
      await once(response, "data");
      responses.push(response.on("error", () => {}));
    }
  };
  await Promise.all(Array.from({ length: OPENED_AT_ONCE }, open));
  ok(
    responses.every((response) => !response.destroyed && !response.complete),
    "a stream ended early",
  );
  const peak = peakMb([server.pid]);
  await server.stop();
  return [title, peak];
}

export default async function server(bench) {
  if (!existsSync(SERVER)) return console.log("Skipped the server: run `make server`.");
  const postgres = bench.skipped.includes("postgres") ? undefined : await startPostgres();
  const subjects = await startSubjects(bench, postgres);
  const started = subjects.filter((subject) => subject.startMs);
  printTable(
    ["Server: starting", "ms to its first reply", "resident memory, MB"],
    started.map(({ name, startMs, idleMb }) => [name, startMs, idleMb]),
  );
  await printCases(bench, subjects);
  if (chosen(bench, ["crowd"]).length > 0) await printThroughput(bench, subjects, postgres);
  await postgres?.stop();
  if (chosen(bench, ["agent"]).length === 0) return;
  printTable(
    [`Server: ${OPEN_STREAMS.toLocaleString("en")} open agent streams`, "peak resident memory, MB"],
    [
      await holdStreams(bench, "To Anthropic, with budget, records and audit", {}, "anthropic"),
      await holdStreams(bench, "The same, with TLS on both sides", { tls: true }, "anthropic"),
    ],
  );
}
