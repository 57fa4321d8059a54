// An agent: the engine runs the tool, and asks the model again with its result.
import { createEngine, tool } from "fairlead";
import { z } from "zod";

const agent = [
  { when: "sunny", text: "Take a hat." },
  { toolCalls: [{ name: "weather", arguments: { city: "Oslo" } }] },
];
const engine = await createEngine({ catalog: { vendors: { fake: { script: { agent } } } } });

const weather = tool({
  name: "weather",
  description: "The weather now",
  parameters: z.object({ city: z.string() }),
  execute: ({ city }) => `It is sunny in ${city}.`,
});
const result = await engine.run({
  model: "fake/agent",
  template: "What should I wear in Oslo?",
  tools: [weather],
});
console.log(result.text); // Take a hat.
