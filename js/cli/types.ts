import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { messageOf } from "../errors.ts";
import { readText } from "../files.ts";
import { loadCatalog } from "../node.ts";
import { typingsOf } from "../tools.ts";
import { defineCommand, FAILED, UsageError } from "./command.ts";
import { projectOptions } from "./project.ts";

export default defineCommand({
  options: {
    catalog: projectOptions.catalog,
    out: { value: "FILE", short: "o", help: "The file to write. Default: fairlead.d.ts" },
    check: { help: "Write nothing, and fail if the file is missing or out of date" },
  },
  async run({ catalog, out = "fairlead.d.ts", check }) {
    const wanted = await typingsOf(await loadCatalog(catalog));
    // Git may have checked it out with CRLF.
    const current = existsSync(out) ? readText(out).replaceAll("\r\n", "\n") : undefined;
    if (current === wanted) {
      console.log(`${out} is up to date.`);
      return 0;
    }
    if (check) {
      console.error(
        `${out} is ${current === undefined ? "missing" : "out of date"}; run \`fairlead types\`.`,
      );
      return FAILED;
    }
    if (current && !current.includes("interface FairleadPrompts")) {
      throw new UsageError(
        `${out} was not written by this command; move it, or name another file with --out`,
      );
    }
    try {
      mkdirSync(dirname(out), { recursive: true });
      writeFileSync(out, wanted);
    } catch (error) {
      throw new UsageError(`cannot write ${out}: ${messageOf(error)}`);
    }
    console.log(`Wrote ${out}.`);
    return 0;
  },
});
