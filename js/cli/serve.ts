import { resolve } from "node:path";
import { checkForGateway } from "../tools.ts";
import { defineCommand, readNumber, UsageError } from "./command.ts";
import { loadProject, projectOptions } from "./project.ts";
import { ADMIN_KEY, newKey } from "./serve/keys.ts";
import { lockState } from "./serve/lock.ts";
import { welcome } from "./serve/welcome.ts";
import { startWorkerd } from "./serve/workerd.ts";

/** With the few seconds that follow it, this fits the 30 that Kubernetes allows by default. */
const DEFAULT_DRAIN_SECONDS = 25;
/** A day, which is well within what a timer can hold. */
const MAX_DRAIN_SECONDS = 86_400;

export default defineCommand({
  options: {
    ...projectOptions,
    port: { value: "N", help: "Default: 8787. 0 picks a free one" },
    host: { value: "ADDRESS", help: "Default: 127.0.0.1, which only this machine can reach" },
    state: { value: "DIR", help: "Where budgets, keys and records are kept. Default: .fairlead/state" },
    drain: {
      value: "SECONDS",
      help: `How long requests may take to finish when it is stopped. Default: ${DEFAULT_DRAIN_SECONDS}`,
    },
    "generate-keys": { help: "Make up, and print, the admin and client keys that are not set" },
  },
  async run({ port = "8787", host = "127.0.0.1", state = ".fairlead/state", ...options }) {
    if (!/^\d+$/.test(port) || Number(port) > 65535)
      throw new UsageError("--port takes a number from 0 to 65535");
    const drainSeconds = readNumber(options, "drain", "a plain number") ?? DEFAULT_DRAIN_SECONDS;
    if (drainSeconds > MAX_DRAIN_SECONDS)
      throw new UsageError(`--drain takes at most ${MAX_DRAIN_SECONDS} seconds`);
    const project = await loadProject(options);
    const catalog = await checkForGateway(project.catalog);
    const keyNames = [
      ADMIN_KEY,
      ...Object.values(project.catalog.clients ?? {}).map((client) => client?.keyEnv),
    ];
    const unset = keyNames.filter((name) => options["generate-keys"] && name && !project.env[name]?.trim());
    const generated = Object.fromEntries(unset.map((name) => [name, newKey()]));
    Object.assign(project.env, generated);

    await lockState(state);
    const hostname = host.includes(":") && !host.startsWith("[") ? `[${host}]` : host;
    const start = (port: unknown) =>
      startWorkerd(
        { catalog, addresses: [`${hostname}:${port}`], state: resolve(state), env: project.env },
        (text) => process.stderr.write(text),
      );
    let workerd = await start(port);
    const [bound] = workerd.ports;
    const stopping = nextSignal();
    await workerd.checkStorage();
    console.log(welcome(`http://${hostname}:${bound}`, project, generated));

    while ((await Promise.race([stopping, workerd.exited])) !== "stop") {
      console.error("fairlead: workerd has ended, and is being started again");
      workerd = await start(bound);
    }
    console.error(`fairlead: stopping; requests in flight have ${drainSeconds} s to finish`);
    // A second Ctrl-C ends them now, and they are still settled. `npx` passes the first on, so it comes twice.
    const hurry = () => process.on("SIGINT", () => workerd.stop(0));
    setTimeout(hurry, 500).unref();
    await workerd.stop(drainSeconds * 1000);
    return 0;
  },
});

/** The listeners stay, so that a repeated signal does not kill the process in the middle of its drain. */
function nextSignal(): Promise<"stop"> {
  return new Promise((resolve) => {
    for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => resolve("stop"));
  });
}
