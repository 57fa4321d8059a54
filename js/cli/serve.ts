import { resolve } from "node:path";
import { messageOf } from "../errors.ts";
import { defineCommand, readNumber, UsageError } from "./command.ts";
import { projectOptions } from "./project.ts";
import { lockState } from "./serve/lock.ts";
import { ProjectSource, type Served } from "./serve/reload.ts";
import { welcome } from "./serve/welcome.ts";
import { startWorkerd, type Workerd } from "./serve/workerd.ts";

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
    const source = new ProjectSource(options);
    let served = await source.read();

    await lockState(state);
    const hostname = host.includes(":") && !host.startsWith("[") ? `[${host}]` : host;
    const start = (port: unknown) =>
      startWorkerd(
        { catalog: served.text, addresses: [`${hostname}:${port}`], state: resolve(state), env: served.env },
        (text) => process.stderr.write(text),
      );
    let workerd = await start(port);
    const [bound] = workerd.ports;
    const stopping = nextSignal();
    // A terminal that has closed takes no more output, which must not cut the drain short.
    process.stderr.on("error", () => {});
    await workerd.checkStorage();
    console.log(welcome(`http://${hostname}:${bound}`, served, served.generated));

    for (let change = source.next(); ; ) {
      const event = await Promise.race([stopping, workerd.exited, change]);
      if (event === "stop") break;
      if (event === "reload") {
        served = await reload(source, workerd, served);
        change = source.next();
      } else {
        console.error("fairlead: workerd has ended, and is being started again");
        workerd = await start(bound);
      }
    }
    console.error(`fairlead: stopping; requests in flight have ${drainSeconds} s to finish`);
    // A second Ctrl-C ends them now, and they are still settled. `npx` passes the first on, so it comes twice.
    const hurry = () => process.on("SIGINT", () => workerd.stop(0));
    setTimeout(hurry, 500).unref();
    await workerd.stop(drainSeconds * 1000);
    return 0;
  },
});

/** Returns what the gateway runs afterwards. */
async function reload(source: ProjectSource, workerd: Workerd, old: Served): Promise<Served> {
  try {
    const served = await source.read(old.generated);
    // A file is empty for a while when a program's output is written to it.
    if (Object.keys(served.catalog.vendors ?? {}).length === 0)
      throw new Error("the catalog is empty, or lists no vendors");
    await workerd.reload(served.text, served.env);
    console.error("fairlead: reloaded the catalog and the environment");
    for (const [name, key] of Object.entries(served.generated)) {
      if (!old.generated[name]) console.log(`A key for this run: ${name}=${key}`);
    }
    return served;
  } catch (error) {
    console.error(`fairlead: the reload failed, so the old catalog stays: ${messageOf(error)}`);
    return old;
  }
}

/** The listeners stay, so that a repeated signal does not kill the process in the middle of its drain. */
function nextSignal(): Promise<"stop"> {
  return new Promise((resolve) => {
    for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => resolve("stop"));
  });
}
