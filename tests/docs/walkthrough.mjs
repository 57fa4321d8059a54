// Follows a walk-through page as a reader would, in an empty folder and with no keys.
//
// The words after a code fence's language say what the reader does with it:
//
//   ```ts file=app.ts    saves it under that name, which the paragraph above must give
//   ```sh                runs it; the folder and exported variables carry over to the next block
//   ```sh exit=1         runs it, and expects that exit code
//   ```sh background     starts a server, which runs until the test ends
//   ```sh skip           does not run it, because it needs a real key or account
//   ```text output       compares it with what the last command printed; `…` stands for any text
//
// Any other block is only read. Two things differ from a reader's machine: `npm install` links packages from
// this checkout, and a free port takes the place of 8787.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import { marked } from "marked";
import { root, scratch, writeFiles } from "../support/process.mjs";

const DEFAULT_PORT = "8787";
const START_MS = 60_000;

/** Resolves to `{ folder, port, env }` as the last step left them, for checks of the test's own. */
export async function followWalkthrough(t, page, { env } = {}) {
  const port = await freePort();
  const terminal = new Terminal(t, env);
  const blocks = blocksOf(readFileSync(join(root, page), "utf8").replaceAll(DEFAULT_PORT, port));
  assert.ok(
    blocks.some(({ flags }) => flags.has("output")),
    `${page} shows no output`,
  );
  let command;
  for (const { language, flags, text, introduction } of blocks) {
    if (flags.has("skip")) continue;
    if (flags.has("file")) {
      const name = flags.get("file");
      assert.ok(introduction.includes(name), `${page} does not tell the reader to save ${name}`);
      writeFiles(terminal.folder, { [name]: `${text}\n` });
    } else if (flags.has("output")) {
      await expectOutput(command, text);
    } else if (language === "sh") {
      const script = text.replace(/fairlead serve\b(?!.*--port)/g, `$& --port ${port}`);
      if (flags.has("background")) command = await terminal.startServer(script);
      else command = await terminal.run(script, Number(flags.get("exit") ?? 0));
    }
  }
  return { folder: terminal.folder, port, env: terminal.env };
}

function blocksOf(markdown) {
  const blocks = [];
  let introduction = "";
  marked.walkTokens(marked.lexer(markdown), (token) => {
    if (token.type === "paragraph" || token.type === "list_item") introduction = token.text;
    if (token.type !== "code") return;
    const [language, ...words] = (token.lang ?? "").split(" ");
    const flags = new Map(words.map((word) => word.split("=")));
    blocks.push({ language, flags, text: token.text, introduction });
  });
  return blocks;
}

/** The whole output must match. Runs of white space count as one, since tables pad to their widest cell. */
async function expectOutput(command, shown) {
  const squeezed = (text) => stripVTControlCharacters(text).replace(/\s+/g, " ").trim();
  const escaped = (text) => text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  const pattern = new RegExp(`^${squeezed(shown).split(/ ?… ?/).map(escaped).join(".*")}$`);
  const matches = () => pattern.test(squeezed(command.printed));
  await command.waitUntil(matches);
  assert.ok(matches(), `${command.script}\nprinted\n${command.printed}\nbut the page shows\n${shown}`);
}

class Terminal {
  folder = scratch();
  #t;
  #stateFile = join(scratch(), "state.json");

  constructor(t, env) {
    const shims = scratch({
      npm: `#!/bin/sh\nexec node "${join(import.meta.dirname, "npm.mjs")}" "$@"\n`,
      npx: '#!/bin/sh\nprogram=$1; shift\nexec "node_modules/.bin/$program" "$@"\n',
    });
    for (const name of ["npm", "npx"]) chmodSync(join(shims, name), 0o755);
    this.#t = t;
    this.env = { PATH: shims + delimiter + process.env.PATH, HOME: scratch(), NODE_NO_WARNINGS: "1", ...env };
  }

  async run(script, expectedCode) {
    const saveState = `node -p 'JSON.stringify([process.cwd(), process.env])' > "${this.#stateFile}"`;
    const command = new Command(`${script}\n${saveState}`, this.folder, this.env);
    this.#t.after(() => command.stop());
    assert.equal(await command.exited, expectedCode, `${script}\n${command.printed}`);
    if (existsSync(this.#stateFile))
      [this.folder, this.env] = JSON.parse(readFileSync(this.#stateFile, "utf8"));
    return command;
  }

  /** A server is ready when it has printed its address. */
  async startServer(script) {
    const command = new Command(script, this.folder, this.env);
    this.#t.after(() => command.stop());
    await command.waitUntil(() => command.printed.includes("http://"));
    assert.ok(command.isRunning && command.printed.includes("http://"), `${script}\n${command.printed}`);
    return command;
  }
}

class Command {
  printed = "";
  isRunning = true;
  #child;

  constructor(script, cwd, env) {
    this.script = script;
    // In a process group of its own, so that stopping it stops its children too.
    const options = { cwd, env, detached: true, stdio: ["ignore", "pipe", "inherit"] };
    this.#child = spawn("bash", ["-ec", `exec 2>&1\n${script}`], options);
    this.#child.stdout.setEncoding("utf8").on("data", (text) => {
      this.printed += text;
    });
    this.exited = once(this.#child, "close").then(([code]) => {
      this.isRunning = false;
      return code;
    });
  }

  /** Gives up when the command ends, or after a minute. */
  async waitUntil(condition) {
    const deadline = Date.now() + START_MS;
    while (this.isRunning && !condition() && Date.now() < deadline) await sleep(20);
  }

  async stop() {
    if (this.isRunning) process.kill(-this.#child.pid, "SIGTERM");
    await this.exited;
  }
}

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}
