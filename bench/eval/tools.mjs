// Runs promptfoo or `fairlead eval` on a suite, and reads its verdicts.

import { existsSync, readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { verdictLines, verdictsOf } from "../../tests/eval/lab.mjs";
import { execute, root, scratch } from "../../tests/support/process.mjs";

export const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));

/** `folder` is where `npm install promptfoo` was run. */
export function findTools(folder) {
  const installed = resolve(folder, "node_modules/promptfoo/package.json");
  if (!existsSync(installed)) return undefined;
  const { bin, version } = readJson(installed);
  const home = scratch();
  const quiet = {
    PATH: process.env.PATH,
    HOME: home,
    PYTHONDONTWRITEBYTECODE: "1",
    PROMPTFOO_CONFIG_DIR: home,
    PROMPTFOO_DISABLE_TELEMETRY: "1",
    PROMPTFOO_DISABLE_UPDATE: "1",
    PROMPTFOO_DISABLE_SHARING: "1",
    PROMPTFOO_DISABLE_REMOTE_GENERATION: "1",
  };
  const programs = {
    // Without --no-write, promptfoo also stores each cell in its database, which we have no match for.
    promptfoo: [join(dirname(installed), bin.promptfoo), "eval", "--no-table", "--no-share", "--no-write"],
    fairlead: [join(root, "dist/cli.js"), "eval"],
  };

  /** `verdicts` is undefined when it wrote no result. The times are in seconds, from its start to its end. */
  async function run(tool, suite, { env, args = [] } = {}) {
    const file = join(scratch(), "result.json");
    const command = [process.execPath, ...programs[tool], "--no-cache", "-c", suite, "-o", file, ...args];
    const began = performance.now();
    // The shell's `times` counts the CPU of the tool and of every process that it started.
    const { stdout, stderr } = await execute(
      "bash",
      ["-c", 'timeout 300 "$@" >&2; times', "bash", ...command],
      {
        env: { ...quiet, ...env },
        cwd: dirname(suite),
      },
    );
    const wall = (performance.now() - began) / 1000;
    const times = [...stdout.matchAll(/(\d+)m([\d.]+)s/g)];
    const cpu = times.reduce((sum, [, minutes, seconds]) => sum + minutes * 60 + Number(seconds), 0);
    if (!existsSync(file)) return { log: stderr };
    const verdicts = tool === "fairlead" ? verdictsOf(readJson(file)) : theirVerdicts(readJson(file));
    return { wall, cpu, verdicts, log: stderr };
  }
  return { version, run };
}

function theirVerdicts({ results }) {
  return verdictLines(
    results.results.map(({ success, score, testCase, provider, prompt }) => ({
      passed: success,
      score,
      description: testCase.description,
      provider: provider.label || provider.id,
      prompt: prompt.raw,
    })),
  );
}

/** The lines of `own` that `other` lacks, counting repeats. */
export function only(own, other) {
  const left = [...other];
  return own.filter((line) => !left.includes(line) || !left.splice(left.indexOf(line), 1));
}
