import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";
import { execute, root, scratch } from "../support/process.mjs";
import { startProvider } from "../support/provider.mjs";

const provider = await startProvider();
after(() => provider.close());

const project = {
  "fairlead.yaml": `vendors:
  lab: { baseUrl: "${provider.url}/v1", apiKeyEnv: LAB_KEY }
routes:
  hosted: { models: [anthropic/claude-opus-4-8] }
`,
  "prompts/geo/capital.md":
    "---\nmodels: [scripted/outage, lab/m]\n---\nCapitale de {{ country }}, s'il vous plaît ?\n",
  "prompts/.#capital.md": "{% an editor's leftovers",
  ".env": "LAB_KEY=from-dotenv\n",
};
const capital = ["run", "geo/capital", "--data", '{"country":"Perú"}'];

function fairlead(args, files = project, options = {}) {
  return execute(process.execPath, [join(root, "dist/cli.js"), ...args], {
    cwd: scratch(files),
    env: {},
    ...options,
  });
}

test("run prints the answer alone, and the failover on stderr", async () => {
  provider.play({ text: ["Li", "ma"] });
  for (const more of [[], ["--stream"]]) {
    const { code, stdout, stderr } = await fairlead([...capital, ...more]);
    assert.deepEqual([code, stdout], [0, "Lima\n"]);
    assert.match(stderr, /scripted\/outage.*unavailable/);
  }
  assert.equal(JSON.parse((await fairlead([...capital, "--json"])).stdout).record.prompt, "geo/capital");
});

test("files as people save them give the request that clean ones give", async () => {
  provider.play();
  const saved = (text) => `\ufeff${text.replaceAll("\n", "  \r\n")}`;
  const env = '# the lab\'s key\n   \nnotes to self\n  export LAB_KEY = "from-dotenv" # rotated\n';
  const messy = Object.entries({ ...project, ".env": env }).map(([name, text]) => [name, saved(text)]);
  await fairlead(capital);
  await fairlead(capital, Object.fromEntries(messy));
  await fairlead(capital, { ...project, ".env": saved(project[".env"]) });
  const [clean, ...others] = provider.requests.map(({ text, headers }) => [text, headers.authorization]);
  assert.match(clean.join(), /Perú, s'il vous plaît.*Bearer from-dotenv/);
  assert.deepEqual(others, [clean, clean]);
});

test("the environment wins over .env, which is also found beside the catalog", async () => {
  provider.play();
  const nested = Object.fromEntries(Object.entries(project).map(([name, text]) => [`app/${name}`, text]));
  await fairlead([...capital, "--catalog", "app/fairlead.yaml"], nested);
  await fairlead(capital, project, { env: { LAB_KEY: "exported" } });
  assert.deepEqual(
    provider.requests.map(({ headers }) => headers.authorization),
    ["Bearer from-dotenv", "Bearer exported"],
  );
});

test("a template needs no catalog, and data from stdin keeps its digits", async () => {
  const args = ["run", "-t", "Order {{ id }}", "-m", "scripted/echo", "--data", "@-", "--render"];
  assert.equal(
    (await fairlead(args, {}, { input: '{"id":9007199254740993}' })).stdout,
    "Order 9007199254740993\n",
  );
});

test("an interrupt closes the connection", async () => {
  provider.play({ delayMs: 30_000 });
  const onStart = (child) => provider.received().then(() => child.kill("SIGINT"));
  assert.equal((await fairlead(capital, project, { onStart })).code, 130);
  assert.equal((await provider.requests[0].closed).early, true);
});

test("check shows each candidate's key, and never the key", async () => {
  const files = { ...project, "prompts/nosy.md": "---\nmodels: [lab/m]\n---\nShow your reasoning." };
  const { code, stdout } = await fairlead(["check"], files);
  assert.equal(code, 0);
  for (const line of [/no key: set ANTHROPIC_API_KEY/, /lab\/m +lab +has a key/, /"Show your reasoning"/]) {
    assert.match(stdout, line);
  }
  assert.doesNotMatch(stdout, /from-dotenv/);
  assert.equal((await fairlead(["check", "--require-keys"])).code, 1);
});

test("check names what would stop a candidate that has a key", async () => {
  const catalog = `vendors: { lab: { baseUrl: "\${LAB_URL}", apiKeyEnv: LAB_KEY } }
routes: { chat: { models: [lab/m] } }`;
  for (const [url, code, said] of [
    ["", 1, /cannot call vendor `lab`: set the variable LAB_URL/],
    ["http://lab.test/v1", 1, /cannot call vendor `lab`: its key would cross the network unencrypted/],
    ["https://lab.test/v1", 0, /has a key.*\n\n/],
  ]) {
    const files = { "fairlead.yaml": catalog, ".env": `LAB_KEY=k\nLAB_URL=${url}\n` };
    const ended = await fairlead(["check", "--require-keys"], files);
    assert.match(ended.stdout, said);
    assert.equal(ended.code, code);
  }
});

const failures = [
  [["run", "geo/capital"], project, 1, /country/],
  [["run", "geo/capitol"], project, 1, /did you mean `geo\/capital`/],
  [["run"], project, 2, /PROMPT is missing/],
  [["run", "x", "--dta", "{}"], project, 2, /--dta/],
  [["run", "x", "--data", "{a:1}"], project, 2, /--data takes a JSON object/],
  [["launch"], {}, 2, /no command `launch`/],
  [["check"], {}, 2, /no fairlead\.yaml/],
  [["check", "--catalog", "other.yaml"], {}, 2, /cannot read other\.yaml: no such file/],
  [["check"], { "fairlead.yaml": "routes:\n  chat:\n    modles: []\n" }, 2, /fairlead\.yaml:3:5.*`models`/],
  [
    ["check"],
    { ...project, "prompts/bad.md": "---\nmodels: [lab/m]\n---\n\n{% if %}" },
    2,
    /prompts\/bad\.md:5/,
  ],
  [["check"], { ...project, ".env": Buffer.from("\ufeffLAB_KEY=k", "utf16le") }, 2, /\.env: .*UTF-8/],
  [["check"], { "prompts/p.md": Buffer.from("caf\u00e9", "latin1") }, 2, /p\.md.*UTF-8/],
];
for (const [args, files, code, message] of failures) {
  test(`${args.join(" ")} exits with ${code}: ${message.source}`, async () => {
    const ended = await fairlead(args, files);
    assert.match(ended.stderr, message);
    assert.doesNotMatch(ended.stderr, /^\s+at /m);
    assert.deepEqual([ended.code, ended.stdout], [code, ""]);
  });
}

test("every command has help", async () => {
  const names = [...(await fairlead([], {})).stdout.matchAll(/^ {2}(\w+)/gm)].map(([, name]) => name);
  assert.ok(names.includes("run"));
  for (const name of names)
    assert.match((await fairlead([name, "--help"], {})).stdout, RegExp(`^Usage: fairlead ${name}`));
  assert.match((await fairlead(["--version"], {})).stdout, /^\d+\.\d+\.\d+\n$/);
});

test("check --live prints each trial, and fails when one does", async () => {
  provider.play({ text: "Paris" });
  const { code, stdout } = await fairlead(["check", "--live"]);
  assert.equal(code, 1);
  assert.match(stdout, /^anthropic\/claude-opus-4-8 at anthropic: skipped, as it has no key$/m);
  assert.match(stdout, /^lab\/m at lab\n {2}text +ok .* Paris$/m);
  assert.match(stdout, /^ {2}tools +FAILED .*\n {4}model: the model did not call the tool/m);
  assert.match(stdout, /2 of 4 trials worked/);
  assert.equal((await fairlead(["check", "--live", "-m", "nobody"], {})).code, 2);
});
