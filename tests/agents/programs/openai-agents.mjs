// An agent with one tool of its own and the provider's web search. Arguments: TASK [MODEL]
import { readFile } from "node:fs/promises";
import { Agent, run, tool, webSearchTool } from "@openai/agents";
import { z } from "zod";

const [task, model] = process.argv.slice(2);
const read = tool({
  name: "read_file",
  description: "Reads a text file",
  parameters: z.object({ path: z.string() }),
  execute: ({ path }) => readFile(path, "utf8"),
});
const agent = new Agent({ name: "reader", instructions: "Be brief.", model, tools: [read, webSearchTool()] });
console.log((await run(agent, task)).finalOutput);
