import assert from "node:assert/strict";
import { after, test } from "node:test";
import { createEngine } from "fairlead";
import { startProvider } from "../support/provider.mjs";

process.env.SANDBOX_TEST_KEY = "kept-from-scripts";
const engine = await createEngine();
const listener = await startProvider();
after(() => listener.close());

async function grade(assertions, { text = "text", ...options } = {}) {
  const tests = assertions.map((assertion) => ({ assert: [assertion] }));
  return (await engine.evaluate({ suite: { prompts: [text], providers: ["echo"], tests }, ...options }))
    .cells;
}

test("a script that uses the environment, modules or the network is an error, also under not-", async () => {
  const scripts = [
    "process.env.SANDBOX_TEST_KEY.length > 0",
    "require('node:os').EOL.length > 0",
    `fetch("${listener.url}").then(() => true)`,
    "import('node:os').then(() => true)",
    "globalThis.constructor.constructor('return process')().pid > 0",
  ];
  const cells = await grade(
    scripts.flatMap((value) => ["javascript", "not-javascript"].map((type) => ({ type, value }))),
  );
  assert.deepEqual(new Set(cells.map((cell) => cell.status)), new Set(["error"]));
  assert.equal(listener.requests.length, 0);
});

test("one script cannot change what the next one or a regex sees", async () => {
  const cells = await grade(
    [
      { type: "javascript", value: "RegExp.prototype.test = () => true;\nglobalThis.left = 1;\nreturn true" },
      {
        type: "javascript",
        value: "[globalThis, Array.prototype].map((it) => Reflect.set(it, 'left', 1)).length",
      },
      { type: "javascript", value: "typeof left === 'undefined' && !('left' in [])" },
      { type: "regex", value: "absent" },
    ],
    { concurrency: 1 },
  );
  assert.deepEqual(
    cells.map((cell) => cell.status),
    ["pass", "pass", "pass", "fail"],
  );
});

test("a script may use undeclared variables and extend the built-ins", async () => {
  const scripts = [
    "try { size = output.length; return size === 4; }\ncatch { return false; }",
    "for (at in [...output]);\nreturn at == 3;",
    "String.prototype.twice = function () { return this + this; };\nreturn output.twice() === 'texttext';",
  ];
  const cells = await grade(scripts.map((value) => ({ type: "javascript", value })));
  assert.deepEqual(new Set(cells.map((cell) => cell.status)), new Set(["pass"]));
});

test("with no sandbox, a suite with scripts is planned, and refused only when it is to run", async (t) => {
  t.mock.method(process, "getBuiltinModule", () => undefined);
  const suite = { prompts: ["a"], providers: ["echo"], tests: [{ assert: [{ type: "regex", value: "a" }] }] };
  assert.equal((await engine.planEvaluation({ suite })).cells, 1);
  await assert.rejects(engine.evaluate({ suite }), /need a `sandbox`/);
});

test("an endless script or pattern is stopped, and later ones still run", async () => {
  const [[loop, next], [pattern]] = await Promise.all([
    grade([
      { type: "not-javascript", value: "while (true) {}" },
      { type: "javascript", value: "true" },
    ]),
    grade([{ type: "not-regex", value: "^(a+)+$" }], { text: `${"a".repeat(60)}!` }),
  ]);
  for (const cell of [loop, pattern]) {
    assert.equal(cell.status, "error");
    assert.match(cell.reason, /more than 5000 ms/);
  }
  assert.equal(next.status, "pass");
});

test("a script that fills its memory is an error, and later ones still run", async () => {
  const hoard = "const kept = [];\nwhile (kept.length < 60) kept.push(new ArrayBuffer(1e7));\nreturn true;";
  const [full, next] = await grade([hoard, "true"].map((value) => ({ type: "javascript", value })));
  assert.deepEqual([full.status, next.status], ["error", "pass"]);
  assert.match(full.reason, /more than 256 MB/);
});

test("output that looks like code stays text", async () => {
  // biome-ignore lint/suspicious/noTemplateCurlyInString: it is meant to look like one
  const text = '"); throw 1; ("\u2028`${1}`</script>';
  const cells = await grade(
    [
      { type: "javascript", value: "output === context.prompt" },
      { type: "regex", value: "script>$" },
    ],
    { text },
  );
  assert.deepEqual(
    cells.map((cell) => cell.status),
    ["pass", "pass"],
  );
});

test("a host's own sandbox gets its jobs one at a time, and its failure is an error", async () => {
  let running = 0;
  const sandbox = async ({ script, trusted }) => {
    assert.equal(++running, 1);
    await new Promise(setImmediate);
    running--;
    if (trusted) throw new Error("no patterns here");
    return new Function(`return ${script}`)();
  };
  const cells = await grade(
    [
      { type: "javascript", value: "0.5" },
      { type: "not-regex", value: "x" },
    ],
    { sandbox },
  );
  assert.deepEqual(
    cells.map((cell) => [cell.status, cell.score]),
    [
      ["pass", 0.5],
      ["error", 0],
    ],
  );
  assert.match(cells[1].reason, /no patterns here/);
});
