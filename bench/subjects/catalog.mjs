import { KEY, MODEL, SCHEMA, TEMPLATE } from "../harness/cases.mjs";

const PROTOCOLS = {
  chat: "openai-chat",
  anthropic: "anthropic",
  responses: "openai-responses",
  gemini: "gemini",
  bedrock: "bedrock",
};
const price = { input: 2, output: 10 };

/** A priced model on each protocol, named as in `PROTOCOLS`. The key is in the variable `KEY`. */
export function catalogFor(url) {
  const each = (make) =>
    Object.fromEntries(Object.entries(PROTOCOLS).map(([name, protocol]) => [name, make(name, protocol)]));
  return {
    vendors: each((name, protocol) => ({
      protocol,
      baseUrl: name === "bedrock" ? url : `${url}/v1`,
      apiKeyEnv: "KEY",
    })),
    models: {
      ...each((vendor) => ({ vendor, apiName: MODEL, price })),
      embeddings: { vendor: "chat", apiName: "bench-embeddings", kind: "embedding", price },
    },
    prompts: { triage: { template: TEMPLATE, model: "chat", outputSchema: SCHEMA } },
  };
}

export const gatewayKeys = { KEY: `${KEY}-provider`, CLIENT_KEY: KEY };

/** As JSON. `stateful` turns on a budget, records and audit events. */
export function gatewayCatalog(url, stateful) {
  return JSON.stringify({
    ...catalogFor(url),
    budgets: { team: { ceilingUsd: 1e6 } },
    clients: { bench: { keyEnv: "CLIENT_KEY", budget: stateful ? "team" : undefined } },
    records: { enabled: stateful },
  });
}
