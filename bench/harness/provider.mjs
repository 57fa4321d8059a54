import { startModule } from "./processes.mjs";

/** A model provider on loopback, in a process of its own. It also serves the files in `folder`. */
export async function startProvider(seed, folder) {
  const { call } = startModule(new URL("./provider-server.mjs", import.meta.url));
  return { url: await call("listen", folder), play: (name) => call("play", name, seed) };
}
