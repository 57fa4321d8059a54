import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { root } from "../support/process.mjs";

export const cli = join(root, "dist/cli.js");

/** Runs a Node program with only the variables given, so that no real key is ever used. It ends with the test. */
export function launch(test, args, { cwd, env }) {
  const child = spawn(process.execPath, args, { cwd, env: { PATH: process.env.PATH, HOME: cwd, ...env } });
  const program = {
    child,
    output: "",
    exited: once(child, "close").then(([code]) => code),
    /** Resolves to the match, once the output has one. */
    async prints(pattern) {
      const ended = program.exited.then(() => "ended");
      while (!pattern.test(program.output)) {
        if ((await Promise.race([once(child, "output"), ended])) === "ended") throw new Error(program.output);
      }
      return pattern.exec(program.output);
    },
    stop: (signal = "SIGTERM") => child.kill(signal) && program.exited,
  };
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (text) => {
      program.output += text;
      child.emit("output");
    });
  }
  test.after(() => program.stop());
  return program;
}
