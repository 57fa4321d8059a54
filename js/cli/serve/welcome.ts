// What `fairlead serve` prints once it is listening.

import type { Project } from "../project.ts";
import { workbenchFolder } from "./config.ts";
import { ADMIN_KEY } from "./keys.ts";

const shellQuoted = (text: string) => `'${text.replaceAll("'", "'\\''")}'`;

/** Only keys that were made for this run are shown. */
export function welcome(url: string, { catalog, env }: Project, generated: Record<string, string>): string {
  const lines = [`Fairlead is listening on ${url}`];
  if (workbenchFolder()) lines.push(`The workbench is at ${url}/`);
  const made = Object.entries(generated).map(([name, key]) => `  ${name}=${key}`);
  if (made.length > 0) lines.push("", "Keys for this run:", ...made);

  const client = Object.values(catalog.clients ?? {}).find((client) => client && env[client.keyEnv]?.trim());
  if (!client) {
    const remedy = env[ADMIN_KEY] ? "issue one at /admin/keys, or list" : "list";
    lines.push("", `No client has a key: ${remedy} \`clients\` in the catalog and set each \`keyEnv\`.`);
    return lines.join("\n");
  }
  const names = [...Object.keys(catalog.routes ?? {}), ...Object.keys(catalog.models ?? {})];
  const allowed = [
    ...names.filter((name) => client.routes?.includes(name) ?? true),
    ...(client.routes ?? []),
  ];
  // A pattern is not a name that can be asked for.
  const model = allowed.find((name) => !name.includes("*"));
  const body = JSON.stringify({ model, messages: [{ role: "user", content: "Say hello." }] });
  const request = model
    ? `chat/completions -H 'content-type: application/json' -d ${shellQuoted(body)}`
    : "models";
  const { keyEnv } = client;
  const key = generated[keyEnv] ?? `$${keyEnv}`;
  const isExported = generated[keyEnv] || process.env[keyEnv];
  lines.push("", isExported ? "Try it:" : `Try it, with ${keyEnv} exported from your .env:`);
  lines.push(`  curl ${url}/v1/${request} -H "authorization: Bearer ${key}"`);
  return lines.join("\n");
}
