// Starting and stopping `fairlead-server`, in the shape that `startWorkerd` has.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { SERVER } from "./host.mjs";
import { scratch } from "./process.mjs";

/** Resolves once it is listening. `catalog` is JSON text. */
export async function startServer({ catalog, env, state, threads, args = [] }, log) {
  const options = ["--port=0", "--drain=3600", `--threads=${threads}`, ...args];
  const cwd = scratch({ "fairlead.json": catalog });
  const child = spawn(SERVER, options, { cwd, env: { ...env, FAIRLEAD_STATE: state } });
  child.stderr.setEncoding("utf8").on("data", log);
  const exited = once(child, "close");
  const [welcome] = await Promise.race([once(child.stdout, "data"), exited]);
  const url = /listening on (\S+)/.exec(welcome)?.[1];
  if (!url) throw new Error("fairlead-server did not start");
  return {
    process: child,
    url,
    exited,
    async stop(drainMs) {
      child.kill("SIGTERM");
      // A second Ctrl-C ends the drain.
      const deadline = Date.now() + drainMs;
      const pressing = setInterval(() => Date.now() >= deadline && child.kill("SIGINT"), 100);
      await exited.finally(() => clearInterval(pressing));
    },
  };
}
