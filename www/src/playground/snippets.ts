// The prompt as text for other tools. Whatever it holds must come out as it went in.

import type { Catalog, Message } from "fairlead";
import { textOf } from "../ui/format.ts";
import type { Reading } from "./draft.ts";

/** Characters that JSON allows raw, and that YAML, a terminal or an editor would take for something else. */
const UNSAFE = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;

function json(value: unknown, indent = 0): string {
  const escaped = (letter: string) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value, null, indent).replace(UNSAFE, escaped);
}

/** A file's body loses blank edges and spaces at line ends, and gives meaning to a line that is a comment. */
function survivesAsBody(template: string): boolean {
  const isPlain = template.isWellFormed() && !/[^\P{Cc}\n\t]|[\u2028\u2029\ufeff]/u.test(template);
  return isPlain && template !== "" && !/^\n|\s$|[^\S\n]\n|(^|\n)<!--/.test(template);
}

export function promptFile({ messages, ...settings }: Reading["prompt"], models: string[]): string {
  const inBody = messages.every(({ template }) => survivesAsBody(template));
  const front = Object.entries({ models, ...settings })
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => {
      const line = json(value);
      return `${key}:${line.length <= 80 ? ` ${line}` : `\n${json(value, 2).replace(/^/gm, "  ")}`}`;
    });
  const lines = inBody
    ? [...front, "---", ...messages.flatMap(({ role, template }) => [`<!-- ${role} -->`, template])]
    : [...front, "messages:", ...messages.map((message) => `  - ${json(message)}`), "---"];
  return `---\n${lines.join("\n")}\n`;
}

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

function curl(url: string, body: object): string {
  return `curl --globoff ${quoted(url)} \\
  -H "Authorization: Bearer $FAIRLEAD_KEY" \\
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
