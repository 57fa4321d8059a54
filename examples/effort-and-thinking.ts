// Decides how hard a model may think, and what a fallback model is told of the first one's reasoning.
import { createEngine } from "fairlead";

const engine = await createEngine({
  policies: {
    effort: ({ agentId }) => (agentId === "trial" ? { granted: "low", downgraded: true } : undefined),
    thinking: ({ from, messages }) => [...messages, { role: "user", content: `You take over from ${from}.` }],
  },
});

const result = await engine.chat({
  model: "scripted/refusal",
  refusalFallbacks: ["scripted/echo"],
  agentId: "trial",
  effort: "max",
  messages: [
    { role: "user", content: "Plan the trip." },
    {
      role: "assistant",
      content: [
        { type: "reasoning", text: "Trains, then." },
        { type: "text", text: "By train?" },
      ],
    },
    { role: "user", content: "Yes." },
  ],
});

console.log(result.effort?.granted); // low
console.log(result.text); // [scripted] You take over from scripted/refusal.
