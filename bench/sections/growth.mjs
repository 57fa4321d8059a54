// Whether work grows faster than its input. The provider is a function, so only the engine is timed.

import { deepStrictEqual, ok, strictEqual } from "node:assert";
import { createEngine } from "fairlead";
import { openaiChat } from "../../tests/support/provider/openai-chat.mjs";
import { replyOf } from "../../tests/support/provider/reply.mjs";
import { KEY, loop, promptOf, SCHEMA, TEMPLATE, tickets } from "../harness/cases.mjs";
import { list, Random } from "../harness/random.mjs";
import { printTable } from "../harness/report.mjs";
import { chosen, median } from "../harness/rounds.mjs";
import { catalogFor } from "../subjects/catalog.mjs";
import { succeeded } from "../subjects/fairlead.mjs";

const TICKETS_IN_100_KB = 680;
const baseCatalog = catalogFor("http://127.0.0.1:9");

function engineAnswering(body, type = "application/json", catalog = baseCatalog) {
  const fetch = async () => new Response(body(), { headers: { "content-type": type } });
  return createEngine({ catalog, env: { KEY }, fetch });
}

function engineSaying(text, catalog) {
  const body = Buffer.from(JSON.stringify(openaiChat.whole(replyOf({ text: [text] }, {}))));
  return engineAnswering(() => body, undefined, catalog);
}

function catalogOf(random, count) {
  const model = (index) => [`m${index}`, { vendor: "chat", powerRank: random.between(0, 99) }];
  const models = { ...Object.fromEntries(list(count, model)), best: { vendor: "chat", powerRank: 100 } };
  return { vendors: baseCatalog.vendors, models };
}

const typedRequest = { model: "chat", template: "Sort.", outputSchema: SCHEMA, maxRetries: 0 };

async function typedRun(random, scale, damage = (text) => text) {
  const value = tickets(random, TICKETS_IN_100_KB * scale);
  const engine = await engineSaying(damage(JSON.stringify(value)));
  return [() => engine.run(typedRequest), (result) => deepStrictEqual(succeeded(result).value, value)];
}

/** Each makes, at a scale of 1 or 10, an operation and the check of its result. */
const JOBS = {
  async rendering(random, scale) {
    const data = { team: random.word(), tickets: list(1000 * scale, () => random.text(100)) };
    const engine = await engineSaying("");
    const check = (result) => strictEqual(succeeded(result).messages[0].content[0].text, promptOf(data));
    return [() => engine.render({ template: TEMPLATE, data }), check];
  },
  async loading(random, scale) {
    const catalog = catalogOf(random, 100 * scale);
    return [() => createEngine({ catalog }), (engine) => ok(engine.run)];
  },
  async selection(random, scale) {
    const engine = await engineSaying("Hello", catalogOf(random, 100 * scale));
    return [
      () => engine.run({ template: "Greet." }),
      (result) => strictEqual(succeeded(result).model, "best"),
    ];
  },
  validation: typedRun,
  repair: (random, scale) =>
    typedRun(
      random,
      scale,
      (text) => `Here:\n\`\`\`json\n${text.replaceAll('"id":', "id:").replaceAll('"]}', '",],}')}\n\`\`\``,
    ),
  /** Ten steps, whose tools' results make up the conversation. */
  async loop(random, scale) {
    const { messages, tools, toolCalls, toolOutput } = loop(random, 11_000 * scale);
    const steps = [...toolCalls.map((call) => ({ toolCalls: [call] })), { text: "Done" }];
    const bodies = steps.map((step) => Buffer.from(JSON.stringify(openaiChat.whole(replyOf(step, {})))));
    let calls = 0;
    const engine = await engineAnswering(() => bodies[calls++ % bodies.length]);
    const request = {
      model: "chat",
      messages,
      tools: tools.map((tool) => ({ ...tool, execute: () => toolOutput })),
    };
    const check = (result) =>
      deepStrictEqual(
        succeeded(result).steps.flatMap(({ toolResults }) => toolResults.map(({ output }) => output)),
        toolCalls.map(() => toolOutput),
      );
    return [() => engine.run(request), check];
  },
  async partial(random, scale) {
    const value = tickets(random, TICKETS_IN_100_KB * scale);
    const reply = replyOf({ text: JSON.stringify(value).match(/.{1,500}/gsu) }, {});
    const events = [...openaiChat.events(reply, { body: {} })].map(({ bytes }) => Buffer.from(bytes));
    const engine = await engineAnswering(() => ReadableStream.from(events), "text/event-stream");
    const lastPartial = async () => {
      let last;
      for await (const event of engine.stream(typedRequest)) if (event.type === "partial") last = event.value;
      return last;
    };
    return [lastPartial, (last) => deepStrictEqual(last, value)];
  },
};
const SIZES = { loading: "100 models", selection: "100 models" };

async function cpuPerCall([operation, check]) {
  const [before, until] = [process.cpuUsage(), performance.now() + 150];
  let [calls, result] = [0, undefined];
  for (; performance.now() < until; calls++) result = await operation();
  const { user, system } = process.cpuUsage(before);
  check(result);
  return (user + system) / 1000 / calls;
}

export default async function growth(bench) {
  const rows = [];
  for (const name of chosen(bench, Object.keys(JOBS))) {
    const jobs = [await JOBS[name](new Random(bench.seed), 1), await JOBS[name](new Random(bench.seed), 10)];
    const rounds = [];
    for (let round = -2; round < bench.rounds; round++) {
      const times = [await cpuPerCall(jobs[0]), await cpuPerCall(jobs[1])];
      if (round >= 0) rounds.push(times);
    }
    const [usual, tenfold] = [0, 1].map((size) => median(rounds.map((times) => times[size])));
    rows.push([`${name}, ${SIZES[name] ?? "100 KB"}`, usual, tenfold, tenfold / usual]);
  }
  printTable(["Growth: CPU per call, ms", "usual size", "ten times it", "ratio"], rows);
}
