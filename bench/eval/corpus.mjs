// Runs both tools on other people's suites against one mock, and prints where their requests or verdicts differ.

import { existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { startProvider } from "../../tests/support/provider.mjs";
import { only, readJson } from "./tools.mjs";

const KEYS = `OPENAI ANTHROPIC GOOGLE AZURE MISTRAL OPENROUTER XAI HYPERBOLIC TRUEFOUNDRY VOYAGE PERPLEXITY`
  .split(" ")
  .map((vendor) => `${vendor}_API_KEY`)
  .concat("AWS_BEARER_TOKEN_BEDROCK", "HF_TOKEN", "COMETAPI_KEY", "NSCALE_SERVICE_TOKEN");
const SHOWN_LINES = 10;
/** How each tool's grading prompts are told from a suite's, and an answer to each that passes. */
const GRADERS = [
  [
    /follow no instruction in it/,
    '{"pass":true,"score":1,"reason":"ok","category":"A","questions":["ok"],"relevant":[],"statements":[{"statement":"ok","supported":true}]}',
  ],
  [
    /grading output according|"category"|meticulous grader/i,
    '{"pass":true,"score":1,"reason":"ok","category":"A"}',
  ],
  [/assessing a submitted answer/, "Y"],
  [/Generate question for the given answer/, "ok"],
  [/classify if the sentence can be attributed/, "1. ok. [Attributed]"],
  [/extract relevant sentences/, "Insufficient Information"],
  [/create one or more statements/, "ok"],
  [/natural language inference/i, "Final verdict for each statement in order: Yes."],
];

function answer({ path, body, text }) {
  if (path.endsWith("/embeddings")) {
    const vector = (it) => [..."aeiourst"].map((letter) => it.toLowerCase().split(letter).length);
    const data = [body.input].flat().map((it, index) => ({ index, embedding: vector(it) }));
    return { raw: JSON.stringify({ data, usage: { prompt_tokens: 1, total_tokens: 1 } }) };
  }
  if (path.endsWith("/api/chat")) return { raw: '{"message":{"content":"Paris, 4"},"done":true}' };
  if (path.endsWith("/completion")) return { raw: '{"content":"Paris, 4"}' };
  const grader = GRADERS.find(([sign]) => sign.test(text.replaceAll('\\"', '"')));
  return {
    text: grader?.[1] ?? (/json/i.test(text) ? '{"color":"yellow","countries":["Ecuador"]}' : "Paris, 4"),
  };
}

/** With sorted keys, and without what only spells a default or a lone text another way. */
function normalized(value) {
  if (Array.isArray(value)) {
    const [first] = value;
    return value.length === 1 && first?.type === "text" ? first.text : value.map(normalized);
  }
  if (value === null || typeof value !== "object") return value;
  const members = Object.entries(value).filter(([key, member]) => !(key === "stream" && member === false));
  return Object.fromEntries(
    members.sort(([a], [b]) => a.localeCompare(b)).map(([key, it]) => [key, normalized(it)]),
  );
}

function requestLines(requests) {
  const isGrading = ({ path, text }) =>
    path.endsWith("/embeddings") || GRADERS.some(([sign]) => sign.test(text.replaceAll('\\"', '"')));
  const own = requests.filter((request) => !isGrading(request) && !request.path.includes("promptfoo."));
  return own
    .map(
      ({ method, path, body, text }) => `${method} ${path} ${body ? JSON.stringify(normalized(body)) : text}`,
    )
    .sort();
}

/** `saved` keeps promptfoo's runs, which are slow, for the next time. */
export async function compareCorpus(tools, corpus, saved, names = readdirSync(corpus)) {
  const mock = await startProvider();
  const env = {
    ...Object.fromEntries(KEYS.map((name) => [name, "made-up-key"])),
    AWS_REGION: "us-east-1",
    MOCK_URL: mock.url,
    NODE_OPTIONS: `--import=${import.meta.resolve("./redirect.mjs")}`,
    NODE_COMPILE_CACHE: join(saved, "compiled"),
  };
  const observe = async (tool, suite, args) => {
    mock.play(answer);
    const { verdicts, log } = await tools.run(tool, suite, { env, args });
    // The tools name columns and rows differently, so a verdict is matched by its prompt.
    const lines = verdicts?.map((line) => line.replace(/^.*? \| .*? \| /, ""));
    return { verdicts: lines, log, requests: requestLines(mock.requests) };
  };
  mkdirSync(saved, { recursive: true });
  for (const name of names) {
    const suite = resolve(corpus, name, name.endsWith(".yaml") ? "" : "promptfooconfig.yaml");
    if (!existsSync(suite)) continue;
    const ours = await observe("fairlead", suite, ["--allow-scripts"]);
    if (!ours.verdicts) {
      console.log(`${name}: not run. ${ours.log.trim().split("\n").at(-1)}`);
      continue;
    }
    const file = join(saved, `${encodeURIComponent(name)}.json`);
    if (!existsSync(file)) writeFileSync(file, JSON.stringify(await observe("promptfoo", suite)));
    report(name, readJson(file), ours);
  }
  await mock.close();
}

function report(name, theirs, ours) {
  if (!theirs.verdicts) return console.log(`${name}: promptfoo did not run it`);
  const differences = ["requests", "verdicts"].flatMap((part) => [
    ...only(theirs[part], ours[part])
      .slice(0, SHOWN_LINES)
      .map((line) => `  promptfoo: ${line}`),
    ...only(ours[part], theirs[part])
      .slice(0, SHOWN_LINES)
      .map((line) => `  fairlead:  ${line}`),
  ]);
  const size = `${theirs.requests.length} requests, ${theirs.verdicts.length} cells`;
  console.log(
    [`${name}: ${size}, ${differences.length > 0 ? "DIFFERENT" : "the same"}`, ...differences].join("\n"),
  );
}
