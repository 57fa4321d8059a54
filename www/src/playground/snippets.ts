// The prompt as text for other tools. Whatever it holds must come out as it went in.

import type { Catalog, Message } from "fairlead";
import { CLIENT_KEY_VARIABLE, GATEWAY } from "../connections/keys.ts";
import { textOf } from "../ui/format.ts";
import { json } from "../workspace/writing.ts";
import type { Reading } from "./reading.ts";

/** A gateway knows its own routes without the page's prefix. */
export const servedName = (model: string) =>
  model.startsWith(`${GATEWAY}/`) ? model.slice(GATEWAY.length + 1) : model;

function literal(value: unknown): string {
  // Written plainly, `__proto__` would set the object's prototype.
  const key = (_: string, indent: string, name: string) =>
    `${indent}${name === "__proto__" ? '["__proto__"]' : name}:`;
  return json(value, 2).replace(/^( *)"([A-Za-z_$][\w$]*)":/gm, key);
}

export function typeScript({ prompt, data }: Reading, models: string[], catalog?: Catalog): string {
  return `import { createEngine } from "fairlead";

const engine = await createEngine(${catalog ? literal({ catalog }) : ""});

const result = await engine.run(${literal({ prompt: { models, ...prompt }, data })});

if (!result.success) throw new Error(result.error.message);
console.log(result.value);
`;
}

const quoted = (text: string) => `'${text.replaceAll("'", `'\\''`)}'`;

export function curl(url: string, body: object): string {
  return `curl --globoff ${quoted(url)} \\
  -H "Authorization: Bearer $${CLIENT_KEY_VARIABLE}" \\
  -H 'Content-Type: application/json' \\
  --data-raw ${quoted(json(body, 2))}
`;
}

export const curlForPrompt = (gatewayUrl: string, name: string, { data }: Reading) =>
  curl(`${gatewayUrl}/v1/prompts/${encodeURIComponent(name)}/run`, { data });

export function curlForChat(gatewayUrl: string, model: string, { prompt }: Reading, rendered: Message[]) {
  const schema = prompt.outputSchema;
  return curl(`${gatewayUrl}/v1/chat/completions`, {
    model,
    messages: rendered.map((message) => ({ role: message.role, content: textOf(message) })),
    temperature: prompt.temperature,
    max_completion_tokens: prompt.maxTokens,
    reasoning_effort: prompt.effort,
    response_format: schema && { type: "json_schema", json_schema: { name: "output", schema } },
  });
}
