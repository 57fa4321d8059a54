// examples/support, on the tarball.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, globSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { launchChromium } from "../support/chromium.mjs";
import { output, root, scratch, writeFiles } from "../support/process.mjs";
import { startProvider } from "../support/provider.mjs";
import { tarball } from "./install.mjs";

const source = join(root, "examples/support");
const app = scratch();
cpSync(source, app, { recursive: true });
// Within a test, `node --test` would otherwise run nothing.
const { NODE_TEST_CONTEXT: _, ...env } = process.env;
const inApp = (command, ...args) => output(command, args, { cwd: app, env });
await inApp("npm", "install", "--no-audit", "--no-fund", tarball);
for (const name of ["zod", "@types"])
  symlinkSync(join(root, "node_modules", name), join(app, "node_modules", name));

test("it is under 150 lines, with its prompts, catalog and test", () => {
  const files = globSync(["*.{ts,html,yaml}", "prompts/*"], { cwd: source }).filter(
    (name) => name !== "fairlead.d.ts",
  );
  const lines = files.flatMap((name) => readFileSync(join(source, name), "utf8").trimEnd().split("\n"));
  assert.ok(lines.length < 150, `${lines.length} lines`);
});

test("its types are current, and its own test passes", async () => {
  assert.match(await inApp("npm", "test"), /is up to date.*pass 1/s);
});

test("it compiles", () => {
  const options = [
    "--noEmit",
    "--strict",
    "--module",
    "nodenext",
    "--types",
    "node",
    "--allowImportingTsExtensions",
  ];
  return inApp(
    join(root, "node_modules/.bin/tsc"),
    ...options,
    "--skipLibCheck",
    ...globSync("*.ts", { cwd: app }),
  );
});

test("its page streams an answer, and the spend outlasts the server", async (t) => {
  const provider = await startProvider();
  t.after(() => provider.close());
  provider.play(
    { text: '{"team":"shipping","urgent":true}' },
    { toolCalls: [{ name: "find_order", arguments: { id: "A-7" } }] },
    { text: "It arrives on <b>Tuesday</b>." },
  );
  const vendors = JSON.stringify({ anthropic: provider.vendor("anthropic") });
  writeFiles(app, { "fairlead.yaml": `${readFileSync(join(source, "fairlead.yaml"))}vendors: ${vendors}\n` });
  const server = spawn(process.execPath, ["main.ts"], {
    cwd: app,
    env: { PORT: "0", ANTHROPIC_API_KEY: "not-a-real-key" },
    stdio: ["ignore", "pipe", "inherit"],
  });
  t.after(() => server.kill());
  const [port] = String(await once(server.stdout, "data")).match(/(?<=port: )\d+/);

  const browser = await launchChromium();
  t.after(() => browser.close());
  const page = await browser.newPage();
  const fetched = [];
  page.on("request", (request) => fetched.push(new URL(request.url()).pathname));
  await page.goto(`http://127.0.0.1:${port}`);
  await page.getByRole("textbox").fill("Where is A-7?");
  await page.getByRole("button").click();
  await page.getByText("It arrives on <b>Tuesday</b>.").waitFor();
  assert.deepEqual(fetched, ["/", "/client.js", "/"]);
  assert.match(provider.requests[2].text, /shipping team.*urgent.*shipped/s);

  server.kill();
  await once(server, "exit");
  const program = `import { openState } from "fairlead/node";
    const { ledger } = await openState(".fairlead/state");
    console.log(ledger.status({ name: "support", ceilingUsd: 5, period: "day" }).spentUsd);`;
  assert.ok(Number(await inApp(process.execPath, "--input-type=module", "-e", program)) > 0);
});
