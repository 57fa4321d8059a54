// An agent with one tool. Arguments: TASK [MODEL]
import { readFile } from "node:fs/promises";
import { ChatOpenAI } from "@langchain/openai";
import { createAgent, tool } from "langchain";
import { z } from "zod";

const [task, model = "gpt-4.1"] = process.argv.slice(2);
const read = tool(({ path }) => readFile(path, "utf8"), {
  name: "read_file",
  description: "Reads a text file",
  schema: z.object({ path: z.string() }),
});
const agent = createAgent({ model: new ChatOpenAI({ model }), systemPrompt: "Be brief.", tools: [read] });
const { messages } = await agent.invoke({ messages: [{ role: "user", content: task }] });
console.log(messages.at(-1).text);
