// The gateway under test: a project that `fairlead init` has just written.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { cli, launchGateway } from "../gateway/commands.mjs";
import { output, scratch, writeFiles } from "../support/process.mjs";

const providerKeys = {
  ANTHROPIC_API_KEY: "made-up",
  OPENAI_API_KEY: "made-up",
  OPENROUTER_API_KEY: "made-up",
  GEMINI_API_KEY: "made-up",
  AWS_BEARER_TOKEN_BEDROCK: "made-up",
};

function replaced(text, pattern, replacement) {
  assert.match(text, pattern, "the catalog that init writes has changed");
  return text.replace(pattern, replacement);
}

/**
 * Changes the catalog only so that its vendors are at `providerUrl`. With `models`, it also lists the other
 * vendors, and routes the clients' own model names to those models.
 */
function edited(catalog, providerUrl, models) {
  const at = (vendor) => `  ${vendor}: { baseUrl: "${providerUrl}${vendor === "bedrock" ? "" : "/v1"}" }`;
  let text = replaced(catalog, /^ {2}anthropic: \{\}/m, at("anthropic"));
  text = replaced(text, /^ {2}openai: \{\}/m, at("openai"));
  if (!models) return text;
  text = replaced(
    text,
    /^vendors:$/m,
    ["vendors:", ...["gemini", "bedrock", "openrouter"].map(at)].join("\n"),
  );
  const routes = ["claude-*", "gpt-*"].map((name) => `  "${name}": { models: ${JSON.stringify(models)} }`);
  return replaced(text, /^routes:$/m, ["routes:", ...routes].join("\n"));
}

/** It stops with the test. */
export async function startInitGateway(test, providerUrl, models) {
  const cwd = scratch();
  await output(process.execPath, [cli, "init"], { cwd });
  const read = (name) => readFileSync(join(cwd, name), "utf8");
  writeFiles(cwd, { "fairlead.yaml": edited(read("fairlead.yaml"), providerUrl, models) });
  const server = launchGateway(test, [], { cwd, env: providerKeys });
  const [, url] = await server.prints(/listening on (\S+)\s/);
  const keys = parseEnv(read(".env"));
  const headers = { authorization: `Bearer ${keys.FAIRLEAD_ADMIN_KEY}` };
  return {
    url,
    key: keys.FAIRLEAD_CLIENT_KEY,
    admin: async (path) => (await fetch(`${url}/admin${path}`, { headers })).json(),
  };
}
