// A prompt with a Zod schema. The first model is down, and the second's first answer breaks the schema.
import { createEngine } from "fairlead";
import { z } from "zod";

const engine = await createEngine({
  catalog: {
    vendors: {
      fake: { script: { triage: [{ json: { team: "accounts" } }, { json: { team: "billing" } }] } },
    },
    prompts: {
      triage: { template: "Classify this ticket: {{ ticket }}", models: ["scripted/outage", "fake/triage"] },
    },
  },
});

const Ticket = z.object({ team: z.enum(["billing", "support"]), tags: z.array(z.string()).default([]) });
const result = await engine.run({ prompt: "triage", data: { ticket: "Charged twice" }, schema: Ticket });

if (result.success) console.log(result.value.team, result.value.tags); // billing []
console.log(result.validationAttempts.map(({ valid }) => valid)); // [ false, true ]
