import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { HOST, SERVER } from "../support/host.mjs";
import { root } from "../support/process.mjs";

export const cli = join(root, "dist/cli.js");

/** Runs Node, or `command`, with only the variables given, so that no real key is ever used. It ends with the test. */
export function launch(test, args, { cwd, env, command = process.execPath }) {
  const child = spawn(command, args, { cwd, env: { PATH: process.env.PATH, HOME: cwd, ...env } });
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

/** Launches the host under test on a free port: `fairlead serve`, or `fairlead-server`. */
export function launchGateway(test, args, options) {
  const withPort = args.some((arg) => arg.startsWith("--port")) ? args : ["--port=0", ...args];
  if (HOST === "native") return launch(test, withPort, { ...options, command: SERVER });
  return launch(test, [cli, "serve", ...withPort], options);
}
