// Streams an object as it is written.
import { createEngine } from "fairlead";
import { z } from "zod";

const script = { poet: [{ json: { poem: "The line runs fair" }, paceMs: 5 }] };
const engine = await createEngine({ catalog: { vendors: { fake: { script } } } });

const schema = z.object({ poem: z.string() });
const stream = engine.stream({ model: "fake/poet", template: "Write a poem.", schema });
const drafts = [];
for await (const event of stream) if (event.type === "partial") drafts.push(event.value.poem);

console.log(drafts.length > 1, drafts.at(-1)); // true The line runs fair
console.log((await stream.result).status); // completed
