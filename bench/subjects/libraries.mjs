// The libraries as subjects.

import { startModule } from "../harness/processes.mjs";

const OURS = { fetch: "./fetch.mjs", Fairlead: "./fairlead.mjs" };
const PEERS = { openai: "../peers/openai.mjs", ai: "../peers/ai.mjs" };

/** The name of each library that is installed, and the URL of the module that calls it. */
export function libraries({ peers }) {
  const paths = { ...OURS, ...(!peers.packages.missing && PEERS) };
  return Object.entries(paths).map(([name, path]) => [name, import.meta.resolve(path)]);
}

/** Bare `fetch` and `openai` have no templates, check no output and run no tools. */
export const ableTo = (subjects) => (test) =>
  subjects.filter(
    ({ name }) =>
      !["typed", "partial", "loop", "loopStream"].includes(test) || ["Fairlead", "ai"].includes(name),
  );

export async function nodeSubject({ seed, provider }, name, module, nodeFlags) {
  const { pid, call } = startModule(import.meta.resolve("./caller.mjs"), nodeFlags);
  await call("open", module, provider.url);
  return { name, pids: [pid], load: (test, limits) => call("run", test, seed, limits) };
}
