// The clients, each set up as docs/coding-agents.md says. `start` gives the command that runs one task.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { writeFiles } from "../support/process.mjs";

const here = import.meta.dirname;
// Install scripts are not run, so each program is taken from its platform's own package.
const platform = `${process.platform}-${process.arch}`;
const installed = (path) => join(here, "node_modules", path);

const claudeCode = {
  start: ({ url, key, model, task }) => ({
    command: installed(`@anthropic-ai/claude-code-${platform}/claude`),
    args: ["--print", task, ...(model ? ["--model", model] : [])],
    env: { ANTHROPIC_BASE_URL: url, ANTHROPIC_AUTH_TOKEN: key },
  }),
};

const codex = {
  start({ url, key, model, task, home, cwd }) {
    execFileSync("git", ["init", "--quiet", cwd]);
    writeFiles(home, {
      ".codex/config.toml": `model_provider = "fairlead"

[model_providers.fairlead]
name = "Fairlead"
base_url = "${url}/v1"
env_key = "FAIRLEAD_CLIENT_KEY"
`,
    });
    return {
      command: process.execPath,
      args: [installed("@openai/codex/bin/codex.js"), "exec", ...(model ? ["--model", model] : []), task],
      env: { FAIRLEAD_CLIENT_KEY: key },
    };
  },
};

/** `npm` is the AI SDK provider through which it calls, which sets its protocol. */
export const opencodeWith = (npm) => ({
  start({ url, key, model = "gpt-5.4", task, cwd }) {
    const fairlead = {
      npm,
      options: { baseURL: `${url}/v1`, apiKey: "{env:FAIRLEAD_CLIENT_KEY}" },
      models: { [model]: {} },
    };
    writeFiles(cwd, {
      "opencode.json": JSON.stringify({ model: `fairlead/${model}`, provider: { fairlead } }),
    });
    return {
      command: installed(`opencode-${platform}/bin/opencode`),
      args: ["run", task],
      env: { FAIRLEAD_CLIENT_KEY: key },
    };
  },
});

const program = (file) => ({
  start: ({ url, key, model, task }) => ({
    command: process.execPath,
    args: [join(here, "programs", file), task, ...(model ? [model] : [])],
    env: { OPENAI_BASE_URL: `${url}/v1`, OPENAI_API_KEY: key, OPENAI_AGENTS_DISABLE_TRACING: "1" },
  }),
});

export const clients = {
  "Claude Code": claudeCode,
  Codex: codex,
  opencode: opencodeWith("@ai-sdk/openai-compatible"),
  "@openai/agents": program("openai-agents.mjs"),
  LangChain: program("langchain.mjs"),
};
