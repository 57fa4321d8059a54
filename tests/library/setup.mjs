import { createEngine } from "fairlead";
import { startProvider } from "../support/provider.mjs";

export const messages = [{ role: "user", content: "hi" }];
export const KEY = "FAKE-canary-7731";

/** An engine whose route `m` goes to provider A and then B. `first` and `second` name one of them alone. */
export async function setup(t, { protocol = "openai-chat", catalog, ...options } = {}) {
  const [a, b] = await Promise.all([startProvider(), startProvider({ text: "from B" })]);
  t.after(() => Promise.all([a.close(), b.close()]));
  const price = { input: 2, output: 10, cacheWrite: 2.5, cacheRead: 0.2 };
  const log = [];
  const engine = await createEngine({
    env: { A_KEY: KEY },
    logger: (entry) => log.push(entry),
    catalog: {
      vendors: { a: a.vendor(protocol, { apiKeyEnv: "A_KEY" }), b: b.vendor("openai-chat") },
      models: { first: { vendor: "a", price }, second: { vendor: "b", price } },
      routes: { m: { models: ["first", "second"] } },
      ...catalog,
    },
    ...options,
  });
  return { engine, a, b, log };
}

export async function collect(stream) {
  const events = [];
  for await (const event of stream) events.push(event);
  const text = events.map((event) => (event.type === "text" ? event.text : "")).join("");
  return { events, text, last: events.at(-1), result: await stream.result };
}
