// Each client finishes a tool loop of two steps at its own provider, over every protocol, and across a failover.
import assert from "node:assert/strict";
import { join } from "node:path";
import { describe, test } from "node:test";
import { eventually } from "../support/gateway.mjs";
import { clients } from "./clients.mjs";
import { always, call, FIRST_CLUE, inFullRun, runSession, SECOND_CLUE } from "./session.mjs";

const targets = {
  anthropic: "anthropic/claude-sonnet-5",
  "openai-responses": "openai/gpt-5.6-sol",
  "openai-chat": "openrouter/openai/gpt-4.1",
  gemini: "gemini/gemini-3.5-flash",
  bedrock: "bedrock/global.anthropic.claude-sonnet-5",
};

const readEach = (tool, key) => [
  (request, cwd) => [call(request, tool, { [key]: join(cwd, "first.txt") })],
  (request, cwd) => [call(request, tool, { [key]: join(cwd, "second.txt") })],
];
const script = (file) => `text((await tools.exec_command({ cmd: "cat ${file}" })).output);\n`;

/**
 * `own` is where the client's model is served with no route, and `steps` are the model's calls. They use what
 * is particular to each client: deferred, free-form and namespaced tools, parallel calls, images in results.
 */
const plans = {
  "Claude Code": {
    own: ["anthropic/claude-*", "anthropic"],
    fallback: "openai-responses",
    showsImage: true,
    steps: [
      (request, cwd) => [
        call(request, "Read", { file_path: join(cwd, "first.txt") }),
        call(request, "Read", { file_path: join(cwd, "pixel.png") }),
        call(request, "ToolSearch", { query: "select:CronList" }),
      ],
      (request, cwd) => [
        call(request, "CronList", {}),
        call(request, "Read", { file_path: join(cwd, "second.txt") }),
      ],
    ],
  },
  Codex: {
    own: ["openai/gpt-*", "openai-responses"],
    fallback: "anthropic",
    showsImage: true,
    steps: [
      (request) => {
        const image = 'image(await tools.view_image({ path: "pixel.png" }));';
        return [call(request, "exec", `notify("begun");\n${script("first.txt")}${image}`)];
      },
      (request) => [call(request, "sleep", { duration_ms: 1 }), call(request, "exec", script("second.txt"))],
    ],
  },
  opencode: {
    own: ["openai/gpt-*", "openai-responses"],
    fallback: "anthropic",
    steps: readEach("read", "filePath"),
  },
  "@openai/agents": {
    own: ["openai/gpt-*", "openai-responses"],
    fallback: "gemini",
    steps: readEach("read_file", "path"),
  },
  LangChain: {
    own: ["openai/gpt-*", "openai-chat"],
    fallback: "bedrock",
    steps: readEach("read_file", "path"),
  },
};

const stepOf = ({ text }) => [FIRST_CLUE, SECOND_CLUE].filter((clue) => text.includes(clue)).length;

/** Returns the request that was answered at each step. The model moves on only when it has seen a clue. */
async function finishLoop(t, name, models, isDown = () => false) {
  const answered = [];
  const { stdout, gateway } = await runSession(t, clients[name], {
    models,
    answer(request, cwd) {
      if (request.tools.length === 0) return { text: "A title" };
      if (isDown(request)) return { status: 503 };
      assert.equal(stepOf(request), answered.length, "a tool's result did not reach the model");
      const calls = plans[name].steps[answered.push(request) - 1];
      return calls ? { toolCalls: calls(request, cwd) } : { text: "The clues agree." };
    },
  });
  assert.match(stdout, /The clues agree\./);
  const last = answered.at(-1).text;
  assert.doesNotMatch(last, /unsupported (custom tool )?call|<tool_use_error>/);
  if (plans[name].showsImage) assert.match(last, /iVBORw0KGgo/);
  await eventually(async () => assert.ok((await gateway.admin("/budgets/team")).spentUsd > 0));
  return answered;
}

const protocolsOf = (requests) => requests.map(({ protocol }) => protocol);

for (const [name, { own, fallback }] of Object.entries(plans)) {
  const [ownModel, ownProtocol] = own;

  describe(name, { concurrency: 2 }, () => {
    test("at its own provider, with no route", inFullRun, async (t) => {
      const requests = await finishLoop(t, name);
      assert.deepEqual(protocolsOf(requests), Array(3).fill(ownProtocol));
      if (name === "Claude Code")
        assert.match(requests[0].body.system[0].text, /^x-anthropic-billing-header/);
    });

    for (const [protocol, model] of Object.entries(targets)) {
      const isEveryday = protocol === fallback && ["Claude Code", "Codex"].includes(name);
      test(`over ${protocol}`, isEveryday ? always : inFullRun, async (t) => {
        const requests = await finishLoop(t, name, [model]);
        assert.deepEqual(protocolsOf(requests), Array(3).fill(protocol));
        for (const { text } of requests) {
          if (protocol !== "anthropic") assert.doesNotMatch(text, /x-anthropic-billing-header/);
          if (["anthropic", "bedrock"].includes(protocol)) assert.match(text, /"cache_control"|"cachePoint"/);
        }
      });
    }

    test("at one of five models that share its route", inFullRun, async (t) => {
      const models = Object.values(targets).map((model) => ({ model, weight: 1 }));
      const requests = await finishLoop(t, name, models);
      assert.equal(new Set(requests.map(({ model }) => model)).size, 1);
    });

    test(`across a failover to ${fallback}, and back`, inFullRun, async (t) => {
      const isDown = (request) => request.protocol === ownProtocol && stepOf(request) === 1;
      const requests = await finishLoop(t, name, [ownModel, targets[fallback]], isDown);
      assert.deepEqual(protocolsOf(requests), [ownProtocol, fallback, ownProtocol]);
    });
  });
}
