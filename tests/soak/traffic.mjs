// What the soak sends, and how its provider answers. A request carries its own script, so that any
// number can be in flight at once.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { protocols } from "../support/provider.mjs";

/** A whole reply reports 10 tokens in and 5 out, at the rates below. */
export const REPLY_MICRO_USD = 10 * 3 + 5 * 7;
const price = { input: 3, output: 7 };

/** Faults that come before any content, so that another model can take over unseen. */
const EARLY_FAULTS = {
  outage: { status: 503 },
  limited: { status: 429 },
  reset: { reset: true },
  garbage: { raw: "data: {not json\n\n" },
  empty: { raw: "" },
};
const LATE_FAULTS = { cut: { cutAfter: 1 }, broken: { resetAfter: 1 }, erring: { errorAfter: 1 } };
/** Replies that outlast the client. */
const HOLDS = {
  silent: { delayMs: 3_600_000 },
  stalled: { stallAfter: 1 },
  endless: { text: Array(2000).fill("on "), paceMs: 50 },
};
const SCRIPTS = { ...EARLY_FAULTS, ...LATE_FAULTS, ...HOLDS };

const CLIENTS = [
  { path: "/v1/chat/completions", input: "messages", limit: "max_tokens", end: "[DONE]" },
  { path: "/v1/messages", input: "messages", limit: "max_tokens", end: "message_stop" },
  { path: "/v1/responses", input: "input", limit: "max_output_tokens", end: "response.completed" },
];

const BAD_BODIES = [
  ["", 400],
  ['{"model": "steady-gemini", "messages": [', 400],
  ['{"model": "steady-gemini", "model": "other", "messages": []}', 400],
  ['{"model": "steady-gemini", "messages": 7, "input": 7}', 400],
  [`{"model": "steady-gemini", "messages": ${"[".repeat(5000)}${"]".repeat(5000)}}`, 400],
  ['{"model": "nobody", "max_tokens": 1, "messages": [{"role": "user", "content": "x"}], "input": "x"}', 404],
];

/** What a coding agent sends with every turn: files and tool output, with quotes and line breaks to escape. */
const AGENT_CONTEXTS = [100_000, 400_000, 1_000_000].map((bytes) =>
  'const é = read("src/main.ts");\n'.repeat(bytes / 35),
);

/** Each protocol has a steady route, one that fails over to it, and one that cannot fail over. */
export function catalogFor(provider) {
  const catalog = { vendors: {}, models: {}, routes: {}, budgets: { soak: { ceilingUsd: 1000 } } };
  for (const vendor of protocols) {
    catalog.vendors[vendor] = provider.vendor(vendor);
    for (const apiName of ["steady", "flaky", "doomed"])
      catalog.models[`${apiName}-${vendor}`] = { vendor, apiName, price };
    catalog.routes[`failover-${vendor}`] = { models: [`flaky-${vendor}`, `steady-${vendor}`] };
  }
  return { ...catalog, defaults: { budget: "soak" } };
}

/** `send(path, body, signal)` resolves to a Response. `pick` chooses from a list. */
export function traffic(provider, send, pick, silenceMs) {
  const played = { whole: 0 };
  const silences = {
    thinking: { delayMs: silenceMs },
    pausing: { paceMs: silenceMs / 3 },
  };
  const arrivals = new Map();
  let serial = 0;

  provider.play((request) => {
    const [, token, script] = /(token\d+x) (\w+)/.exec(request.text);
    const steady = (request.body.model ?? request.path).includes("steady");
    const name = steady ? "whole" : script;
    // Ten minutes of large requests would fill the memory.
    provider.requests.length = 0;
    played[name] = (played[name] ?? 0) + 1;
    arrivals.get(token)?.(request);
    return { text: [token, " and", " more"], ...SCRIPTS[name], ...silences[script] };
  });

  function ask(model, script, { stream, signal, context = "" }) {
    const token = `token${++serial}x`;
    const client = pick(CLIENTS);
    const input = [{ role: "user", content: `${token} ${script} ${context}` }];
    const body = JSON.stringify({ model, stream, [client.input]: input, [client.limit]: 64 });
    return { token, client, reply: send(client.path, body, signal) };
  }

  async function expectAnswer(model, script, context) {
    const stream = pick([false, true]);
    const { token, client, reply } = ask(model, script, { stream, context });
    const response = await reply;
    const text = await response.text();
    const about = `${client.path} to ${model}, ${script}: ${text}`;
    assert.equal(response.status, 200, about);
    assert.deepEqual([...new Set(text.match(/token\d+x/g))], [token], about);
    assert.ok(text.includes(stream ? client.end : `${token} and more`), about);
  }

  const scenarios = {
    good: () => expectAnswer(`steady-${pick(protocols)}`, "whole"),

    agent: () => expectAnswer(`steady-${pick(protocols)}`, "whole", pick(AGENT_CONTEXTS)),

    // Gemini's stream has the fewest events to pause between.
    silence: () =>
      expectAnswer(
        ...pick([
          [`steady-${pick(protocols)}`, "thinking"],
          ["steady-gemini", "pausing"],
        ]),
      ),

    async failover() {
      const route = `failover-${pick(protocols)}`;
      await expectAnswer(route, pick(Object.keys(EARLY_FAULTS)));
      // A success keeps the circuit closed, so that the next fault is met too.
      await expectAnswer(route, "whole");
    },

    async badInput() {
      const [body, status] = pick(BAD_BODIES);
      const response = await send(pick(CLIENTS).path, body);
      const text = await response.text();
      assert.equal(response.status, status, `${body.slice(0, 80)}: ${text}`);
      assert.ok(JSON.parse(text).error.message);
    },

    async cutStream() {
      const { token, client, reply } = ask(`doomed-${pick(protocols)}`, pick(Object.keys(LATE_FAULTS)), {
        stream: true,
      });
      const response = await reply;
      const text = await response.text();
      // On a busy machine a reset can overtake the first content, and then there is no stream.
      if (response.ok) assert.ok(text.includes(token), text);
      assert.match(text, /"error"|response\.failed/);
      if (client.end !== "[DONE]") assert.ok(!text.includes(client.end), text);
    },

    async disconnect() {
      const leaving = new AbortController();
      const script = pick(Object.keys(HOLDS));
      const stream = script !== "silent" || pick([false, true]);
      const { token, reply } = ask(`doomed-${pick(protocols)}`, script, { stream, signal: leaving.signal });
      reply.catch(() => {});
      const request = await new Promise((resolve) => arrivals.set(token, resolve));
      arrivals.delete(token);
      if (script !== "silent") await (await reply).body.getReader().read();
      // workerd learns of an orderly close only when it next writes.
      leaving.abort(script === "endless" ? "close" : "reset");
      await request.closed;
    },
  };
  /** A request that only a shutdown ends. */
  const endless = JSON.stringify({
    model: "doomed-anthropic",
    stream: true,
    max_tokens: 64,
    messages: [{ role: "user", content: "token0x stalled" }],
  });
  return { scenarios, played, endless };
}

/** Starts scenarios at a steady rate until the time is up. Resolves to their counts and failures. */
export async function drive(scenarios, pick, { seconds, perSecond }) {
  const [MAX_IN_FLIGHT, MAX_FAILURES, PATIENCE_MS] = [200, 20, 180_000];
  const names = Object.keys(scenarios);
  const mix = [...names, "good", "good", "good"];
  const counts = Object.fromEntries(names.map((name) => [name, 0]));
  const failures = [];
  const running = new Set();
  const start = Date.now();

  for (let turn = 0; turn < seconds * perSecond && failures.length < MAX_FAILURES; turn++) {
    // However slow the machine, each scenario runs once.
    if (turn >= names.length && Date.now() > start + seconds * 1000) break;
    const name = names[turn] ?? pick(mix);
    counts[name] += 1;
    const overdue = sleep(PATIENCE_MS, null, { ref: false }).then(() => assert.fail("it never ended"));
    const run = Promise.race([scenarios[name](), overdue])
      .catch((error) => failures.push(`${name}: ${error.message}`))
      .finally(() => running.delete(run));
    running.add(run);
    if (running.size >= MAX_IN_FLIGHT) await Promise.race(running);
    await sleep(Math.max(0, start + ((turn + 1) * 1000) / perSecond - Date.now()));
  }
  await Promise.all(running);
  return { counts, failures };
}
