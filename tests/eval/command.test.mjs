import assert from "node:assert/strict";
import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { execute, root, scratch } from "../support/process.mjs";
import { startProvider } from "../support/provider.mjs";

const provider = await startProvider();
after(() => provider.close());
const host = new URL(provider.url).host;

const fairlead = (cwd, args, more) =>
  execute(process.execPath, [join(root, "dist/cli.js"), "eval", ...args], { cwd, env: {}, ...more });
const project = (suite, files) =>
  scratch({
    "promptfooconfig.yaml": JSON.stringify({ prompts: ["{{ text }}"], providers: ["echo"], ...suite }),
    ...files,
  });
const HALF = "text,__expected\nyes,yes\nno,yes\n";

test("the example runs with no key, and finds the hasty model's failures", async () => {
  const { code, stdout } = await fairlead(join(root, "examples/eval"), []);
  assert.equal(code, 1);
  assert.match(stdout, /Pass rate/);
  assert.match(stdout, /\d+ of 24 passed, \d+ failed/);
});

test("the exit code says whether every case passed, or enough of them", async () => {
  const folder = project({ tests: "cases.csv" }, { "cases.csv": HALF, "folder.json/file": "" });
  const codes = [
    [],
    ["-n", "1"],
    ["--min-pass-rate", "50"],
    ["--min-pass-rate", "51"],
    ["-j", "many"],
    ["--min-pass-rate", "100.5"],
    ["-o", "a.pdf"],
    ["-o", "folder.json"],
  ];
  assert.deepEqual(
    await Promise.all(codes.map(async (args) => (await fairlead(folder, args)).code)),
    [1, 0, 0, 1, 2, 2, 2, 2],
  );
});

test("it writes each format, and reads its JSON back as a baseline", async () => {
  const folder = project({ tests: "cases.csv" }, { "cases.csv": HALF, "worse.txt": "{{ text }}!" });
  await fairlead(
    folder,
    ["json", "csv", "xml", "html"].flatMap((extension) => ["-o", `out/run.${extension}`]),
  );
  const read = (extension) => readFileSync(join(folder, `out/run.${extension}`), "utf8");
  assert.match(read("csv"), /^\ufeffcase,id,/);
  assert.match(read("xml"), /tests="2" failures="1"/);
  assert.match(read("html"), /1 of 2 passed/);
  const { stdout } = await fairlead(folder, ["-p", "worse.txt", "--baseline", "out/run.json"]);
  assert.match(stdout, /1 regression, 0 fixed/);
  assert.match(stdout, /↓ 1 text: yes/);
});

test("a key from .env goes to the suite's host only with --allow-host, and into no output", async () => {
  provider.play((request) => ({ text: `you sent ${request.headers.authorization}` }));
  const config = { apiBaseUrl: `${provider.url}/v1`, apiKeyEnvar: "MY_KEY" };
  const folder = project(
    { providers: [{ id: "openai:chat:m", config }] },
    { ".env": "MY_KEY=very-secret-value" },
  );
  const refused = await fairlead(folder, []);
  assert.equal(refused.code, 2);
  assert.ok(refused.stderr.includes(`would send MY_KEY to ${host}`), refused.stderr);
  assert.equal(provider.requests.length, 0);

  const allowed = await fairlead(folder, ["--allow-host", host, "--json"]);
  assert.equal(provider.requests[0].headers.authorization, "Bearer very-secret-value");
  assert.equal(JSON.parse(allowed.stdout).cells[0].output, "you sent Bearer [secret MY_KEY]");
  assert.ok(!(allowed.stdout + allowed.stderr).includes("very-secret"));
});

test("`**` finds cases however deep they lie", async () => {
  const files = { "cases/a.csv": HALF, [`cases/${"d/".repeat(40)}b.csv`]: HALF };
  const { stdout } = await fairlead(project({ tests: "file://cases/**/*.csv" }, files), []);
  assert.match(stdout, /2 of 4 passed/);
});

test("a suite cannot read a hidden file, also through a link", async () => {
  for (const path of [".env", "notes.txt", "keys/../.env"]) {
    const folder = project(
      { tests: [{ vars: { text: `file://${path}` } }] },
      { ".env": "A=very-secret-value", "keys/a": "" },
    );
    symlinkSync(join(folder, ".env"), join(folder, "notes.txt"));
    const { code, stdout, stderr } = await fairlead(folder, []);
    assert.deepEqual([code, stdout], [2, ""]);
    assert.match(stderr, /cannot read hidden or system files/);
  }
});

test("a missing key stops the run before it starts", async () => {
  const { code, stderr } = await fairlead(project({ providers: ["openai:gpt-4o-mini"] }), []);
  assert.equal(code, 2);
  assert.match(stderr, /has no key; set OPENAI_API_KEY/);
});

test("control characters in a suite's faults do not reach the terminal", async () => {
  const { stderr } = await fairlead(project({ tests: [{ assert: [{ type: "\u001b[2Jx" }] }] }), []);
  assert.ok(stderr.includes("\\u{1b}[2Jx") && !stderr.includes("\u001b"), stderr);
});

test("an interrupt still writes what had finished", async () => {
  provider.play({ text: "ok" }, { text: "late", delayMs: 60_000 });
  const providers = [{ id: "openai:chat:m", config: { apiBaseUrl: `${provider.url}/v1` } }];
  const folder = project({ providers, tests: [{ vars: { text: ["a", "b", "c"] } }] });
  const onStart = (child) => provider.received(2).then(() => child.kill("SIGINT"));
  const { code } = await fairlead(folder, ["-j", "1", "-o", "run.json"], { onStart });
  assert.equal(code, 130);
  const { cells } = JSON.parse(readFileSync(join(folder, "run.json"), "utf8"));
  assert.deepEqual(
    cells.map((cell) => cell.status),
    ["pass", "skipped", "skipped"],
  );
});
