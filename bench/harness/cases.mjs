// What is asked and answered in each case. Every process makes the same case from the same seed.
//
//   messages, tools, image, texts, data   the request, which holds `marker` and at least `leastBytes`
//   pieces, vector                        the reply: its text as streamed, or the embedding of every text
//   toolCalls, toolOutput                 in a loop, the call of each step but the last, and what it returns
//   stream, paceMs, concurrency           how it is sent

import { list, Random } from "./random.mjs";

export const MODEL = "bench-model";
export const KEY = "sk-bench-key";
export const USAGE = { input: 1200, output: 450 };
export const TEMPLATE =
  "Sort these tickets for {{ team }}:{% for ticket in tickets %}\n- {{ ticket }}{% endfor %}";

const objectOf = (properties) => ({
  type: "object",
  properties,
  required: Object.keys(properties),
  additionalProperties: false,
});
const [STRING, INTEGER] = [{ type: "string" }, { type: "integer" }];
const TICKET = objectOf({
  id: INTEGER,
  summary: STRING,
  urgent: { type: "boolean" },
  tags: { type: "array", items: STRING },
});
export const SCHEMA = objectOf({ tickets: { type: "array", items: TICKET } });

/** A value of `SCHEMA`, at about 150 bytes a ticket. */
export const tickets = (random, count) => ({
  tickets: list(count, (id) => ({
    id,
    summary: random.text(70),
    urgent: random.fraction() < 0.5,
    tags: list(3, () => random.word()),
  })),
});

function chat(random, { turns = 0, characters = 0, words = 30 } = {}) {
  const marker = random.word(24);
  const turn = (index) => ({
    role: index % 2 ? "assistant" : "user",
    content: random.text(characters * (0.25 + 1.5 * random.fraction())),
  });
  const messages = [...list(turns, turn), { role: "user", content: `${random.text(60)} ${marker}` }];
  const leastBytes = messages.reduce((sum, { content }) => sum + content.length, 0);
  return { marker, messages, leastBytes, pieces: list(words, () => random.token()) };
}

const streamed = (random) => ({ ...chat(random, { words: random.between(400, 500) }), stream: true });

function tool(random, index) {
  const property = () => [random.word(10), { type: "string", description: random.text(60) }];
  const parameters = objectOf(Object.fromEntries(list(6, property)));
  return { name: `${random.word()}_${index}`, description: random.text(200), parameters };
}

function typed(random, count) {
  const [marker, value] = [random.word(24), tickets(random, count)];
  const data = { team: marker, tickets: list(count, () => random.text(100)) };
  return { marker, data, value, leastBytes: count * 100, pieces: JSON.stringify(value).match(/.{1,6}/gsu) };
}

/** Ten steps with 20 tools. */
export function loop(random, outputBytes = 1000) {
  const tools = list(20, (index) => tool(random, index));
  const toolCalls = list(9, (step) => {
    const { name, parameters } = tools[step * 2];
    const values = parameters.required.map((key) => [key, random.word()]);
    return { id: `call_${step}`, name, arguments: Object.fromEntries(values) };
  });
  return { ...chat(random), tools, toolCalls, toolOutput: random.text(outputBytes), leastBytes: 10_000 };
}

const CASES = {
  small: (random) => chat(random),
  busy: (random) => ({ ...chat(random), concurrency: 16 }),
  large: (random) => chat(random, { turns: 200, characters: 1950 }),
  burst: streamed,
  paced: (random) => ({ ...streamed(random), paceMs: 4, concurrency: 4 }),
  tools: (random) => ({
    ...chat(random),
    tools: list(128, (index) => tool(random, index)),
    leastBytes: 70_000,
  }),
  image: (random) => ({ ...chat(random), image: random.base64(7e6), leastBytes: 7e6 }),
  embeddings(random) {
    const marker = random.word(24);
    const vector = list(1536, () => Number((random.fraction() / 10 - 0.05).toFixed(9)));
    return { marker, texts: [...list(2047, () => random.text(100)), marker], leastBytes: 200_000, vector };
  },
  typed: (random) => typed(random, 5),
  partial: (random) => ({ ...typed(random, 100), stream: true, piecesPerWrite: 25, paceMs: 1 }),
  loop: (random) => loop(random),
  loopStream: (random) => ({ ...loop(random), stream: true }),
  huge: (random) => ({ ...chat(random, { turns: 200, characters: 20_000 }), delayMs: 1000 }),
  held: (random) => ({ ...streamed(random), piecesPerWrite: 250, paceMs: 4000 }),
  // A coding agent's turn, of which only the start arrives.
  agent: (random) => ({
    ...chat(random, { turns: 60, characters: 1950 }),
    tools: list(40, (index) => tool(random, index)),
    stream: true,
    piecesPerWrite: 2,
    paceMs: 60_000,
  }),
  endless: (random) => ({ ...streamed(random), repeats: 2000 }),
};

export function makeCase(name, seed) {
  const made = CASES[name](new Random(seed));
  return { name, ...made, text: made.pieces?.join("") };
}

/** What `TEMPLATE` renders to, for libraries without templates. */
export const promptOf = ({ team, tickets }) => [`Sort these tickets for ${team}:`, ...tickets].join("\n- ");
