import type { Command } from "./command.ts";

/** Each is loaded only when it runs. */
export const commands: Record<string, { summary: string; load(): Promise<{ default: Command }> }> = {
  check: {
    summary: "Check the catalog and prompts, and show which candidates have keys",
    load: () => import("./check.ts"),
  },
  run: { summary: "Run one prompt", load: () => import("./run.ts") },
};
