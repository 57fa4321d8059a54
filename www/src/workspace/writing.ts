// Prompts and cases as the text of files. Whatever they hold must come out as it went in.

import type { Prompt } from "fairlead";

/** Characters that JSON allows raw, and that YAML, a terminal or an editor would take for something else. */
const UNSAFE = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;

/** JSON that is YAML too. */
export function json(value: unknown, indent = 0): string {
  const escaped = (letter: string) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value, null, indent).replace(UNSAFE, escaped);
}

/** A template that renders as `text`, and that a suite does not take for a file's name. */
export const literalTemplate = (text: string) =>
  text.replace(/\{(?=[{%#])/g, "{{ '{' }}").replace(/^file:\/\//, "{{ 'file' }}://");

/** A file's body loses blank edges and spaces at line ends, and gives meaning to a line that is a comment. */
function survivesAsBody(template: string): boolean {
  const isPlain = template.isWellFormed() && !/[^\P{Cc}\n\t]|[\u2028\u2029\ufeff]/u.test(template);
  return isPlain && template !== "" && !/^\n|\s$|[^\S\n]\n|(^|\n)<!--/.test(template);
}

export function promptFile(prompt: Prompt, models: string[]): string {
  const { template, messages = [], ...settings } = prompt;
  const templates = template === undefined ? messages.map((message) => message.template) : [template];
  const inBody = templates.every(survivesAsBody);
  const front = Object.entries({
    models: models.length > 0 ? models : undefined,
    ...(inBody ? settings : prompt),
  })
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => {
      const line = json(value);
      return `${key}:${line.length <= 80 ? ` ${line}` : `\n${json(value, 2).replace(/^/gm, "  ")}`}`;
    });
  const body =
    template ?? messages.flatMap(({ role, template }) => [`<!-- ${role} -->`, template]).join("\n");
  return ["---", ...front, "---", ...(inBody ? [body] : []), ""].join("\n");
}

export interface Case {
  description?: string;
  vars: Record<string, unknown>;
  metadata?: object;
  assert?: object[];
}

/** A YAML list. Each value is written as JSON, which keeps its type and its digits. */
export function casesFile(cases: Case[]): string {
  const keyOf = (name: string) => (/^[a-z_]\w*$/i.test(name) ? name : json(name));
  const itemOf = ({ description, vars, metadata, assert }: Case) => {
    const values = Object.entries(vars).map(([name, value]) => `  ${keyOf(name)}: ${json(value)}`);
    const lines = [
      ...(description ? [`description: ${json(description)}`] : []),
      values.length > 0 ? "vars:" : "vars: {}",
      ...values,
      ...(metadata ? [`metadata: ${json(metadata)}`] : []),
      ...(assert ? ["assert:", ...assert.map((assertion) => `  - ${json(assertion)}`)] : []),
    ];
    return `- ${lines.join("\n  ")}\n`;
  };
  return cases.map(itemOf).join("");
}
