import type { Command } from "./command.ts";

/** Each is loaded only when it runs. */
export const commands: Record<string, { summary: string; load(): Promise<{ default: Command }> }> = {
  check: {
    summary: "Check the catalog and prompts, and show which candidates have keys",
    load: () => import("./check.ts"),
  },
  run: { summary: "Run one prompt", load: () => import("./run.ts") },
  types: { summary: "Write TypeScript types for the catalog's prompts", load: () => import("./types.ts") },
  eval: { summary: "Run a suite of prompts, models and cases, and report", load: () => import("./eval.ts") },
  serve: { summary: "Run the gateway and the workbench on this machine", load: () => import("./serve.ts") },
  init: { summary: "Write a gateway project that deploys with wrangler", load: () => import("./init.ts") },
  import: {
    summary: "Print a catalog that does what a LiteLLM configuration does",
    load: () => import("./import.ts"),
  },
  bundle: {
    summary: "Prepare the catalog and the workbench for wrangler, in .fairlead",
    load: () => import("./bundle.ts"),
  },
};
