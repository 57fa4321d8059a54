// A provider on loopback whose models are simple enough for a suite's verdicts to be known.

import { startProvider } from "../support/provider.mjs";

const textOf = (content) =>
  typeof content === "string" ? content : content.map((part) => part.text).join("");

/** A rubric is `mentions WORD`, or `answers JSON` to say that JSON. */
function judge(text) {
  const output = /<(?:text|Output)>\n([\s\S]*)\n<\//.exec(text.split(/<rubric>/i)[0])?.[1] ?? "";
  const [, verb, rest] = /<rubric>\n(\w+) (.*)\n/i.exec(text);
  const pass = output.includes(rest);
  return verb === "answers"
    ? rest
    : JSON.stringify({ reason: `looked for ${rest}`, pass, score: pass ? 0.9 : 0.2 });
}

const models = {
  parrot: (text) => ({ text }),
  shouter: (text) => ({ text: text.toUpperCase() }),
  slow: (text) => ({ text, delayMs: 400 }),
  brief: (text) => ({ text, truncated: true }),
  prude: () => ({ refusal: { explanation: "No." } }),
  down: () => ({ status: 400, error: { message: "this model is gone" } }),
  judge: (text) => ({ text: judge(text) }),
  caller: (text) => ({ toolCalls: [{ id: "call_1", name: "weather", arguments: { city: text } }] }),
  /** Answers with what it was sent. */
  mirror: (_, { body: { messages, system, ...fields }, headers }) => ({
    text: JSON.stringify({
      ...fields,
      turns: messages.map(({ role, content }) => `${role}: ${textOf(content)}`),
      system: system && textOf(system),
      team: headers["x-team"],
    }),
  }),
};

/** Counts of each letter. */
function embed({ input, model }) {
  const vector = (text) =>
    [..."abcdefghijklmnopqrstuvwxyz"].map((letter) => text.toLowerCase().split(letter).length - 1);
  const data = [input].flat().map((text, index) => ({ object: "embedding", index, embedding: vector(text) }));
  const raw = JSON.stringify({ object: "list", model, data, usage: { prompt_tokens: 5, total_tokens: 5 } });
  return { raw, headers: { "content-type": "application/json" } };
}

export async function startLab() {
  const lab = await startProvider((request) => {
    const { model, messages } = request.body;
    if (!messages) return model === "down" ? models.down() : embed(request.body);
    return {
      model,
      usage: { input: 10, output: 20 },
      ...models[model](textOf(messages.at(-1).content), request),
    };
  });
  lab.env = {
    LAB_URL: lab.url,
    OPENAI_BASE_URL: `${lab.url}/v1`,
    OPENAI_API_KEY: "sk-lab-0123456789",
    GREETING: "Hei",
  };
  return lab;
}

/** promptfoo's results hold a JSON prompt without its spaces. */
function tidied(prompt) {
  try {
    return JSON.stringify(JSON.parse(prompt));
  } catch {
    return prompt.replace(/\s+/g, " ");
  }
}

/** One line for each cell, in a form that does not depend on which tool ran it. */
export function verdictLines(cells) {
  const line = ({ passed, score, description, provider, prompt }) =>
    [
      description,
      provider.replace(":chat:", ":"),
      tidied(prompt),
      `${passed ? "pass" : "FAIL"} ${score.toFixed(3)}`,
    ].join(" | ");
  return cells.map(line).sort();
}

export function verdictsOf({ cells, cases, columns }) {
  return verdictLines(
    cells.map((cell) => ({
      ...cell,
      passed: cell.status === "pass",
      description: cases[cell.case].description,
      provider: columns[cell.column].provider,
    })),
  );
}
