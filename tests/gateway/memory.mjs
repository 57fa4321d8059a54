// A gateway whose peak memory can be read.
import { readFileSync } from "node:fs";
import { startGateway } from "../support/gateway.mjs";
import { HOST } from "../support/host.mjs";

/** Answers `/memory` with the size of wasm's memory, which never shrinks. */
const entry = `import { createGateway } from "./gateway.js";
  import catalog from "./catalog.txt";
  export { FairleadState } from "./gateway.js";
  let memory;
  WebAssembly.Instance = new Proxy(WebAssembly.Instance, {
    construct(Instance, args) {
      const instance = new Instance(...args);
      memory = instance.exports.memory;
      return instance;
    },
  });
  const gateway = createGateway(catalog);
  export default { fetch: (request, env, context) => request.url.endsWith("/memory")
    ? Response.json(memory.buffer.byteLength / 2 ** 20)
    : gateway.fetch(request, env, context) };`;

/** `peakMb()` is the size of a Worker's wasm memory, or the most that the server has grown since it started. */
export async function startWatchedGateway(catalog) {
  const gateway = await startGateway({ catalog, entry });
  if (HOST === "worker")
    return Object.assign(gateway, { peakMb: async () => (await fetch(`${gateway.url}/memory`)).json() });
  const resident = () => /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${gateway.pid}/status`, "utf8"))[1] / 1024;
  const atStart = resident();
  return Object.assign(gateway, { peakMb: () => resident() - atStart });
}
