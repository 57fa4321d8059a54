// A tool loop: run the calls, append their results, and ask again.
import { createEngine, type MessageInput } from "fairlead";
import { z } from "zod";

const agent = [
  { when: "sunny", text: "Take a hat." },
  { toolCalls: [{ name: "weather", arguments: { city: "Oslo" } }] },
];
const engine = await createEngine({ catalog: { vendors: { fake: { script: { agent } } } } });

const Place = z.object({ city: z.string() });
const tools = [{ name: "weather", description: "The weather now", parameters: Place }];
const messages: MessageInput[] = [{ role: "user", content: "What should I wear in Oslo?" }];

let result = await engine.chat({ model: "fake/agent", messages, tools });
while (result.message && result.toolCalls.length > 0) {
  const content = result.toolCalls.map((call) => ({
    type: "tool_result" as const,
    toolCallId: call.id,
    content: `It is sunny in ${Place.parse(call.arguments).city}.`,
  }));
  messages.push(result.message, { role: "tool", content });
  result = await engine.chat({ model: "fake/agent", messages, tools });
}
console.log(result.text); // Take a hat.
