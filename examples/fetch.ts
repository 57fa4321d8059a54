// Replaces `fetch`: for a proxy, for tracing or, as here, for a test double.
import { createEngine } from "fairlead";

const engine = await createEngine({
  env: { OPENAI_API_KEY: "not-a-real-key" },
  fetch(url) {
    console.log(url); // https://api.openai.com/v1/chat/completions
    return Response.json({ choices: [{ message: { content: "Paris" }, finish_reason: "stop" }] });
  },
});

const result = await engine.run({ model: "openai/gpt-4o-mini", template: "The capital of France?" });
console.log(result.text); // Paris
