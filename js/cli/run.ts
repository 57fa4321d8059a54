import { createEngine } from "../engine/create.ts";
import { messageOf } from "../errors.ts";
import { readText } from "../files.ts";
import type { RunRequest } from "../types/requests.ts";
import type { RunResult } from "../types/results.ts";
import { defineCommand, FAILED, INTERRUPTED, readNumber, UsageError } from "./command.ts";
import { loadEnv, loadProject, projectOptions } from "./project.ts";

export default defineCommand({
  positionals: ["PROMPT"],
  options: {
    ...projectOptions,
    data: { value: "JSON", short: "d", help: "The template's variables: an object, @FILE, or @- for stdin" },
    model: { value: "NAME", short: "m", multiple: true, help: "Use this model; repeat it for a chain" },
    template: { short: "t", help: "PROMPT is a template, not a name, and needs no catalog" },
    "timeout-ms": { value: "N", help: "Bound each attempt" },
    stream: { help: "Print the text as it arrives" },
    render: { help: "Print the rendered prompt, and call no model" },
    json: { help: "Print the whole result as JSON" },
  },
  async run(options, [prompt]) {
    if (options.stream && options.json) throw new UsageError("give --stream or --json, not both");
    const interrupt = new AbortController();
    const { model: models = [] } = options;
    const request: RunRequest = {
      ...(options.template ? { template: prompt } : { prompt }),
      ...(models.length > 1 ? { models } : { model: models[0] }),
      data: options.data === undefined ? undefined : readData(options.data),
      timeoutMs: readNumber(options, "timeout-ms", "a whole number"),
      signal: interrupt.signal,
    };
    const needsCatalog = !options.template || options.catalog !== undefined;
    const project = needsCatalog ? await loadProject(options) : { env: loadEnv(options) };
    const engine = await createEngine({ ...project, logger() {} });
    process.once("SIGINT", () => interrupt.abort());

    if (options.render) {
      const rendered = await engine.render(request);
      if (options.json) console.log(JSON.stringify(rendered, null, 2));
      else if (rendered.success) console.log(rendered.text);
      if (rendered.error) console.error(`fairlead: ${rendered.error.message}`);
      return rendered.success ? 0 : FAILED;
    }

    let result: RunResult;
    if (options.stream) {
      const stream = engine.stream(request);
      for await (const event of stream) if (event.type === "text") process.stdout.write(event.text);
      result = await stream.result;
      if (result.text) console.log();
    } else {
      result = await engine.run(request);
      if (options.json) console.log(JSON.stringify(result, null, 2));
      else if (result.success) console.log(printable(result));
    }
    for (const { model, vendor, error } of result.attempts.slice(0, -1)) {
      if (error) console.error(`fairlead: ${model} at ${vendor} failed: ${error.class}: ${error.message}`);
    }
    for (const warning of result.warnings) console.error(`fairlead: ${warning}`);
    if (result.success) return 0;
    console.error(`fairlead: ${result.error.class}: ${result.error.message}`);
    return result.status === "cancelled" ? INTERRUPTED : FAILED;
  },
});

/** Keeps the digits of a number that a double would round. Node 20 cannot, and rounds it. */
function parseExactly(text: string): unknown {
  const { rawJSON } = JSON as { rawJSON?: (text: string) => unknown };
  return JSON.parse(text, (_key, value, context?: { source?: string }) =>
    typeof value === "number" && rawJSON && context?.source ? rawJSON(context.source) : value,
  );
}

function readData(argument: string): object {
  const text = argument.startsWith("@") ? readText(argument.slice(1)) : argument;
  try {
    if (!text.trimStart().startsWith("{")) throw new Error("it does not begin with {");
    return parseExactly(text) as object;
  } catch (error) {
    throw new UsageError(`--data takes a JSON object, such as '{"name":"Ada"}': ${messageOf(error)}`);
  }
}

function printable({ value, text }: RunResult): string {
  if (value === undefined) return text;
  return typeof value === "string" ? value : JSON.stringify(value, null, 2);
}
