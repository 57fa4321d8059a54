#!/usr/bin/env node
import { createRequire } from "node:module";
import { CatalogError, messageOf } from "../errors.ts";
import { columns, describeOptions, FAILED, readArguments, UNUSABLE, UsageError } from "./command.ts";
import { commands } from "./commands.ts";

const HELP = ["--help", "-h", "help"];

function overview(): string {
  const rows = Object.entries(commands).map(([name, { summary }]) => [name, summary]);
  return `Usage: fairlead COMMAND [options]\n\n${columns(rows)}\n\nfairlead COMMAND --help describes one.`;
}

async function main([name, ...args]: string[]): Promise<number> {
  if (name === undefined || HELP.includes(name)) {
    if (args[0] && !HELP.includes(args[0])) return main([args[0], "--help"]);
    console.log(overview());
    return 0;
  }
  if (name === "--version" || name === "-v") {
    console.log(createRequire(import.meta.url)("../package.json").version);
    return 0;
  }
  const entry = Object.hasOwn(commands, name) ? commands[name] : undefined;
  if (!entry) throw new UsageError(`there is no command \`${name}\`\n\n${overview()}`);
  const command = (await entry.load()).default;
  const usage = `Usage: ${["fairlead", name, ...(command.positionals ?? []), "[options]"].join(" ")}`;
  if (args.includes("--help") || args.includes("-h")) {
    console.log(`${usage}\n\n${entry.summary}.\n\n${describeOptions(command)}`);
    return 0;
  }
  let given: ReturnType<typeof readArguments>;
  try {
    given = readArguments(command, args);
  } catch (error) {
    throw new UsageError(`${messageOf(error)}\n\n${usage}\n${describeOptions(command)}`);
  }
  return command.run(...given);
}

// A reader such as `head` has had enough.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
  process.exit();
});

try {
  process.exitCode = await main(process.argv.slice(2));
} catch (error) {
  console.error(`fairlead: ${messageOf(error)}`);
  process.exitCode = error instanceof UsageError || error instanceof CatalogError ? UNUSABLE : FAILED;
}
