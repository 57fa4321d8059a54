// Finds each tenant's own key when a run needs it.
import { createEngine } from "fairlead";

const vault = new Map([["tenant-1/openai", "not-a-real-key"]]);

const engine = await createEngine({
  env: {},
  credentials: async ({ agentId, vendor }) => vault.get(`${agentId}/${vendor}`),
  fetch(_url, { headers }) {
    console.log(new Headers(headers).get("authorization")); // Bearer not-a-real-key
    return Response.json({ choices: [{ message: { content: "Hello" }, finish_reason: "stop" }] });
  },
});

const request = { model: "openai/gpt-4o-mini", template: "Say hello." };
console.log((await engine.run({ ...request, agentId: "tenant-1" })).status); // completed
console.log((await engine.run({ ...request, agentId: "tenant-2" })).error?.class); // no_credentials
