// What the coding agents do beyond a plain tool loop, away from their own provider.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { clients, opencodeWith } from "./clients.mjs";
import { call, FIRST_CLUE, inFullRun, runSession } from "./session.mjs";

const CLAUDE = "anthropic/claude-sonnet-5";
const GPT = "openai/gpt-5.6-sol";
const GEMINI = "gemini/gemini-3.5-flash";
const DONE = { text: "All done." };

/** A model that answers successive requests with these steps, and then says that it is done. */
const inTurn =
  (...steps) =>
  (request, cwd) =>
    steps.shift()?.(request, cwd) ?? DONE;
const calling = (name, input) => (request) => ({ toolCalls: [call(request, name, input)] });
const reading = (file) => (request, cwd) => calling("Read", { file_path: join(cwd, file) })(request);

async function finish(t, name, options) {
  const session = await runSession(t, clients[name], options);
  assert.match(session.stdout, /All done\./);
  return session.requests;
}

describe("Claude Code", { ...inFullRun, concurrency: 2 }, () => {
  for (const [model, search] of [
    [CLAUDE, { type: "web_search_20250305", name: "web_search", max_uses: 8 }],
    [GPT, { type: "web_search" }],
    [GEMINI, { googleSearch: {} }],
  ]) {
    test(`searches the web with ${model}`, async (t) => {
      const answer = inTurn(
        calling("ToolSearch", { query: "select:WebSearch" }),
        calling("WebSearch", { query: "herons" }),
        () => ({ text: "Herons wade." }),
      );
      const args = ["--allowedTools", "WebSearch"];
      const requests = await finish(t, "Claude Code", { models: [model], answer, args });
      assert.deepEqual(requests[2].body.tools, [search]);
      assert.match(requests[3].text, /Herons wade\./);
    });
  }

  test("works with a Claude model that takes no system turns, effort or adaptive thinking", async (t) => {
    const options = { models: ["anthropic/claude-haiku-4-5"], answer: inTurn(reading("first.txt")) };
    const requests = await finish(t, "Claude Code", options);
    assert.ok(requests[1].text.includes(FIRST_CLUE));
  });

  test("compacts its conversation when another provider finds it too long", async (t) => {
    const message = "The input token count (2000000) exceeds the maximum number of tokens allowed (1048576).";
    const answer = inTurn(reading("first.txt"), reading("second.txt"), () => ({
      status: 400,
      error: { message },
    }));
    await finish(t, "Claude Code", { models: [GEMINI], answer });
  });

  for (const model of [CLAUDE, GPT, GEMINI]) {
    test(`counts its context with ${model}`, async (t) => {
      const options = { models: [model], task: "/context", answer: () => DONE };
      const { stdout, requests } = await runSession(t, clients["Claude Code"], options);
      assert.match(stdout, /Context Usage/);
      // When counting fails, it falls back on real calls, which cost money.
      for (const { path } of requests) assert.match(path, /count_tokens|countTokens|input_tokens/);
    });
  }
});

describe("Codex", { ...inFullRun, concurrency: 2 }, () => {
  test("gives a sub-agent a task that Claude can read", async (t) => {
    const parent = inTurn(
      calling("spawn_agent", { task_name: "count", message: "Count the herons." }),
      calling("wait_agent", { timeout_ms: 60_000 }),
    );
    const isChild = ({ text }) => /NEW_TASK[^"]*Count the herons\./.test(text);
    const answer = (request) => (isChild(request) ? { text: "Seven herons." } : parent(request));
    const requests = await finish(t, "Codex", { models: [CLAUDE], answer });
    assert.match(requests.at(-1).text, /Seven herons\./);
  });

  test("searches for a deferred tool, calls it, and applies a patch", async (t) => {
    let folder;
    const answer = inTurn(
      calling("tool_search", { query: "get the current goal" }),
      calling("get_goal", {}),
      (request, cwd) => {
        folder = cwd;
        return calling(
          "apply_patch",
          '*** Begin Patch\n*** Add File: new.txt\n+"é\\😀"\n*** End Patch\n',
        )(request);
      },
    );
    const args = ["--sandbox", "workspace-write"];
    const requests = await finish(t, "Codex", { model: "gpt-5.5", models: [GEMINI], answer, args });
    assert.doesNotMatch(requests.at(-1).text, /unsupported call/);
    assert.equal(readFileSync(join(folder, "new.txt"), "utf8"), '"é\\😀"\n');
  });

  test("uses init's route `chat`, where its live search becomes Claude's", async (t) => {
    const answer = inTurn(calling("exec_command", { cmd: "cat first.txt" }));
    const requests = await finish(t, "Codex", { model: "chat", answer, args: ["-c", 'web_search="live"'] });
    assert.equal(requests[0].body.tools.at(-1).type, "web_search_20250305");
    assert.ok(requests[1].text.includes(FIRST_CLUE));
  });

  test("works with an OpenAI model that has no free-form tools", async (t) => {
    const answer = inTurn(
      calling("exec", 'text((await tools.exec_command({ cmd: "cat first.txt" })).output)'),
    );
    const requests = await finish(t, "Codex", { models: ["openai/gpt-4.1"], answer, tolerated: /'custom'/ });
    assert.ok(requests.at(-1).text.includes(FIRST_CLUE));
  });

  test("recognizes another provider's word that the context is full", async (t) => {
    const answer = () => ({
      status: 400,
      error: { message: "prompt is too long: 2000000 tokens > 1000000 maximum" },
    });
    await assert.rejects(finish(t, "Codex", { models: [CLAUDE], answer }), /ran out of room/);
  });
});

describe("opencode", { ...inFullRun, concurrency: 2 }, () => {
  function readingTwice() {
    const read = (file) => (request, cwd) => calling("read", { filePath: join(cwd, file) })(request);
    const answer = inTurn(read("first.txt"), read("pixel.png"));
    return (request, cwd) => (request.tools.length > 0 ? answer(request, cwd) : { text: "A title" });
  }

  test("marks for Claude a prefix that the next turn repeats", async (t) => {
    const requests = await finish(t, "opencode", { models: [CLAUDE], answer: readingTwice() });
    const turns = requests.filter(({ tools }) => tools.length > 0).map(({ body }) => blocksOf(body));
    assert.equal(turns.length, 3);
    for (const [at, blocks] of turns.slice(0, -1).entries()) {
      const next = turns[at + 1].slice(0, blocks.length);
      assert.deepEqual(next.map(unmarked), blocks.map(unmarked));
      assert.ok(blocks.at(-1).cache_control && next.at(-1).cache_control);
    }
    assert.doesNotMatch(requests.find(({ tools }) => tools.length === 0).text, /cache_control/);
  });

  for (const [npm, model, target] of [
    ["@ai-sdk/openai", "gpt-5.4", CLAUDE],
    ["@ai-sdk/anthropic", "claude-sonnet-5", GPT],
  ]) {
    test(`reaches ${target} through ${npm}`, async (t) => {
      const options = { model, models: [target], answer: readingTwice() };
      const { stdout, requests } = await runSession(t, opencodeWith(npm), options);
      assert.match(stdout, /All done\./);
      assert.ok(requests.at(-1).text.includes(FIRST_CLUE));
    });
  }
});

/** A request to Anthropic, in the order in which it is cached. */
function blocksOf({ tools, system, messages }) {
  const contents = [tools, system, ...messages.map(({ content }) => content)];
  return contents.flatMap((content) =>
    typeof content === "string" ? { type: "text", text: content } : content,
  );
}

function unmarked({ cache_control, ...block }) {
  return block;
}
