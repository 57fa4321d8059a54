// The benchmark. docs/performance.md has its method and the current figures.

import { randomInt } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { isIsolated, runIsolated } from "./harness/isolation.mjs";
import { stopAll } from "./harness/processes.mjs";
import { startProvider } from "./harness/provider.mjs";
import { install } from "./peers/install.mjs";

const SECTIONS = ["gateway", "server", "protocols", "library", "browser", "growth", "memory", "startup"];
const PEERS = ["tensorzero", "litellm", "smg", "postgres", "packages"];
const PEERS_OF_SECTION = { gateway: ["tensorzero", "litellm"], server: ["tensorzero", "smg"] };
const USAGE = `Usage: node bench/run.mjs [SECTION...] [OPTION...]

Sections: ${SECTIONS.join(", ")}. Default: all.

  --cases A,B   Only these cases, such as small,burst
  --skip A,B    Leave out these peers: ${PEERS.join(", ")}
  --rounds N    Default: 7, and at most 3 for paced streams
  --seed N      Repeats an earlier run's inputs
  --quick       Three rounds, a tenth of the requests for flat heaps, and no Python peers`;

function fail(message) {
  console.error(message);
  process.exit(2);
}

function readOptions() {
  const [text, flag] = [{ type: "string" }, { type: "boolean" }];
  const options = { cases: text, skip: text, rounds: text, seed: text, quick: flag, help: flag };
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  const skipped = [
    ...(values.skip?.split(",") ?? []),
    ...(values.quick ? ["tensorzero", "litellm", "smg"] : []),
  ];
  const rounds = Number(values.rounds ?? (values.quick ? 3 : 7));
  const seed = Number(values.seed ?? randomInt(2 ** 31));
  const isKnown =
    positionals.every((name) => SECTIONS.includes(name)) && skipped.every((name) => PEERS.includes(name));
  if (values.help || !isKnown || !(rounds >= 1) || !Number.isInteger(seed)) fail(USAGE);
  const sections = positionals.length > 0 ? positionals : SECTIONS;
  return { sections, skipped, rounds, seed, quick: values.quick, cases: values.cases?.split(",") };
}

if (process.platform !== "linux") fail("The benchmark reads CPU time from /proc, so it needs Linux.");
const options = readOptions();
const wanted = [...new Set(options.sections.flatMap((name) => PEERS_OF_SECTION[name] ?? "packages"))];
const peers = install(wanted, { skipped: options.skipped, offline: isIsolated });
if (!isIsolated) runIsolated();

const network = isIsolated ? "loopback only" : "not isolated (no network namespace here)";
console.log(
  `Seed ${options.seed}. ${cpus().length} × ${cpus()[0].model}, Node ${process.version}, network: ${network}.`,
);
for (const [name, { missing }] of Object.entries(peers))
  if (missing) console.log(`Skipped ${name}: ${missing}.`);

const folder = mkdtempSync(join(tmpdir(), "fairlead-bench-"));
process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(130));
for (const name of options.sections) {
  const { default: section } = await import(`./sections/${name}.mjs`);
  await section({ ...options, peers, folder, provider: await startProvider(options.seed, folder) });
  await stopAll();
}
