// The files of a new gateway project.

import { COMPATIBILITY_DATE, COMPATIBILITY_FLAGS, entryModule } from "../serve/config.ts";

export const CLIENT_KEY = "FAIRLEAD_CLIENT_KEY";

const catalog = `# yaml-language-server: $schema=node_modules/fairlead/dist/catalog.schema.json

vendors:
  anthropic: {}   # reads ANTHROPIC_API_KEY
  openai: {}      # reads OPENAI_API_KEY
  scripted: {}    # plays prepared replies, and needs no key

routes:
  # Models are tried in order. One whose key is not set is skipped.
  chat:
    models: [anthropic/claude-sonnet-5, openai/gpt-5-mini]
  # For checking the gateway itself.
  echo:
    models: [scripted/echo]

budgets:
  team: { ceilingUsd: 50, period: month }

# A client's key is in the variable that it names. More keys can be issued at /admin/keys.
clients:
  app: { keyEnv: ${CLIENT_KEY}, budget: team }
`;

const prompt = `---
description: Says which team a support ticket is for
models: [chat]
outputExample: { "team:string": billing }
---
Which team should handle this ticket: billing, shipping or support?
Answer in JSON, like {{ _OUTPUT_EXAMPLE }}

{{ ticket }}
`;

const wrangler = (name: string) => `name = "${name}"
main = "worker.js"
compatibility_date = "${COMPATIBILITY_DATE}"
# The gateway is faster without Node's APIs. Remove this line if code that you add needs them.
compatibility_flags = ${COMPATIBILITY_FLAGS}

# A gateway needs the Workers Paid plan: the free plan's 10 ms of CPU cannot carry a stream.
# Every chunk of a stream takes a little CPU, and a request that passes its limit is cut off.
[limits]
cpu_ms = 300000

# Runs the Worker in one region, so that its budgets are near it and every provider serves it.
# Change it before the first deployment: a Durable Object stays where it was first used.
[placement]
region = "aws:us-east-1"

# Checks the catalog and the prompts, and joins them into .fairlead/catalog.txt.
[build]
command = "npx --no fairlead bundle"
watch_dir = ["fairlead.yaml", "prompts"]

# The workbench. Remove this table to serve only the API.
[assets]
directory = ".fairlead/www"
binding = "ASSETS"
run_worker_first = true
html_handling = "none"

[[durable_objects.bindings]]
name = "FAIRLEAD_STATE"
class_name = "FairleadState"

[[migrations]]
tag = "v1"
new_sqlite_classes = ["FairleadState"]
`;

export function projectFiles(name: string): Record<string, string> {
  return {
    "fairlead.yaml": catalog,
    "prompts/triage.md": prompt,
    "worker.js": entryModule("fairlead/worker", "./.fairlead/catalog.txt"),
    "wrangler.toml": wrangler(name),
  };
}
