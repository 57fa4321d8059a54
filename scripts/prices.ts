// Regenerates data/. To take newer prices, raise the versions in prices/sources.ts and run `make prices`.

import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { capabilityTable } from "./prices/capabilities.ts";
import { gptNames, priceTable } from "./prices/rows.ts";
import { fetchSources } from "./prices/sources.ts";

const scratch = mkdtempSync(join(tmpdir(), "fairlead-prices-"));
try {
  const sources = fetchSources(scratch);
  const today = new Date().toISOString().slice(0, 10);
  const write = (name: string, text: string) =>
    writeFileSync(join(import.meta.dirname, "../data", name), text);
  write("prices.tsv", `# In force on ${today}. Generated: see README.md.\n${priceTable(sources, today)}`);
  write(
    "capabilities.tsv",
    `# Generated: see README.md.\n${await capabilityTable(sources, gptNames(sources, today))}`,
  );
} finally {
  rmSync(scratch, { recursive: true });
}
