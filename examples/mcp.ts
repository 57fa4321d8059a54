// An MCP server's tools in an agent. The server is in this process; any other transport works the same way.
import { Client, InMemoryTransport } from "@modelcontextprotocol/client";
import { McpServer } from "@modelcontextprotocol/server";
import { createEngine, tool } from "fairlead";
import { z } from "zod";

const server = new McpServer({ name: "weather", version: "1.0.0" });
server.registerTool("weather", { inputSchema: z.object({ city: z.string() }) }, ({ city }) => ({
  content: [{ type: "text", text: `It is sunny in ${city}.` }],
}));
const client = new Client({ name: "agent", version: "1.0.0" });
const [near, far] = InMemoryTransport.createLinkedPair();
await Promise.all([server.connect(far), client.connect(near)]);

const tools = (await client.listTools()).tools.map(({ name, description, inputSchema }) =>
  tool({
    name,
    description,
    parameters: inputSchema,
    execute: (input, { signal }) => client.callTool({ name, arguments: input }, { signal }),
  }),
);

const agent = [
  { when: "sunny in Oslo", text: "Take a hat." },
  { toolCalls: [{ name: "weather", arguments: { city: "Oslo" } }] },
];
const engine = await createEngine({ catalog: { vendors: { fake: { script: { agent } } } } });
const result = await engine.run({ model: "fake/agent", template: "What should I wear?", tools });
console.log(result.text); // Take a hat.
await client.close();
