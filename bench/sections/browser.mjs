// The libraries in Chromium. Each has a browser of its own, whose renderers are measured.

import { copyFileSync, existsSync, writeFileSync } from "node:fs";
import { basename, delimiter, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";
import { printResults } from "../harness/report.mjs";
import { compareAll } from "../harness/rounds.mjs";
import { bundle, coreWasm } from "../subjects/bundle.mjs";
import { ableTo, libraries } from "../subjects/libraries.mjs";

function findChromium() {
  const names = [process.env.CHROMIUM ?? "chromium", "chromium-browser", "google-chrome"];
  const folders = process.env.PATH.split(delimiter);
  return names.flatMap((name) => folders.map((folder) => resolve(folder, name))).find(existsSync);
}

async function pageSubject({ seed, folder, provider }, browser, name, module) {
  const source = `import * as library from ${JSON.stringify(fileURLToPath(module))};
    import { open, run } from "../subjects/caller.mjs";
    Object.assign(globalThis, { run, opening: open(library, location.origin) });`;
  for (const file of await bundle(source, import.meta.dirname)) {
    writeFileSync(join(folder, basename(file.path)), file.contents);
  }
  const page = await browser.newPage();
  await page.goto(`${provider.url}/index.html`);
  await page.evaluate(() => globalThis.opening);
  const { processInfo } = await (await browser.newBrowserCDPSession()).send("SystemInfo.getProcessInfo");
  const pids = processInfo.filter(({ type }) => type === "renderer").map(({ id }) => id);
  const load = (test, limits) => page.evaluate((args) => globalThis.run(...args), [test, seed, limits]);
  return { name, pids, load };
}

export default async function browser(bench) {
  const executablePath = findChromium();
  if (!executablePath) return console.log("\nSkipped the browser: install Chromium, or set CHROMIUM.");
  copyFileSync(coreWasm, join(bench.folder, "core.wasm"));
  writeFileSync(join(bench.folder, "index.html"), '<script type="module" src="stdin.js"></script>');
  const [browsers, subjects] = [[], []];
  try {
    for (const entry of libraries(bench)) {
      browsers.push(await chromium.launch({ executablePath }));
      subjects.push(await pageSubject(bench, browsers.at(-1), ...entry));
    }
    const results = await compareAll(bench, ["small", "large", "burst", "typed"], ableTo(subjects));
    printResults("Chromium: renderer CPU per call, ms", results, ({ cpu }) => cpu);
  } finally {
    await Promise.all(browsers.map((opened) => opened.close()));
  }
}
