import { resolve } from "node:path";
import { checkForGateway } from "../tools.ts";
import { defineCommand, UsageError } from "./command.ts";
import { loadProject, projectOptions } from "./project.ts";
import { ADMIN_KEY, newKey } from "./serve/keys.ts";
import { lockState } from "./serve/lock.ts";
import { welcome } from "./serve/welcome.ts";
import { startWorkerd } from "./serve/workerd.ts";

export default defineCommand({
  options: {
    ...projectOptions,
    port: { value: "N", help: "Default: 8787. 0 picks a free one" },
    host: { value: "ADDRESS", help: "Default: 127.0.0.1, which only this machine can reach" },
    state: { value: "DIR", help: "Where budgets, keys and records are kept. Default: .fairlead/state" },
    "generate-keys": { help: "Make up, and print, the admin and client keys that are not set" },
  },
  async run({ port = "8787", host = "127.0.0.1", state = ".fairlead/state", ...options }) {
    if (!/^\d+$/.test(port) || Number(port) > 65535)
      throw new UsageError("--port takes a number from 0 to 65535");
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
    console.log(welcome(`http://${hostname}:${bound}`, project, generated));

    const told = new Promise<"stop">((stop) => {
      for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => stop("stop"));
    });
    while ((await Promise.race([told, workerd.exited])) !== "stop") {
      console.error("fairlead: workerd has ended, and is being started again");
      workerd = await start(bound);
    }
    await workerd.stop();
    return 0;
  },
});
