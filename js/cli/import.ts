import { readText } from "../files.ts";
import type { ImportNote } from "../generated/types.ts";
import { importLitellm } from "../tools.ts";
import { defineCommand, UsageError } from "./command.ts";

export default defineCommand({
  positionals: ["litellm", "FILE"],
  options: {
    json: { help: "Print the catalog and the notes as JSON" },
  },
  async run({ json }, [source, file = ""]) {
    if (source !== "litellm") throw new UsageError(`only \`litellm\` can be imported, not \`${source}\``);
    const imported = await importLitellm({ name: file, text: readText(file) });
    if (json) {
      console.log(JSON.stringify(imported, null, 2));
      return 0;
    }
    process.stdout.write(imported.catalog);
    report("Not carried", imported.left);
    report("Carried, with a difference or a step to take", imported.changed);
    return 0;
  },
});

function report(heading: string, notes: ImportNote[]): void {
  if (notes.length === 0) return;
  const lines = notes.flatMap(({ places, message }) => [
    ...places.map((place) => `  ${place}`),
    `      ${message}`,
  ]);
  console.error(["", `${heading}:`, ...lines].join("\n"));
}
