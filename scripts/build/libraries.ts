// Bundles the libraries that evaluation loads on demand into dist/libraries, so that the package has no
// dependencies and none of them is in what a browser imports at first. package.json's `imports` names them.

import { globSync, readFileSync } from "node:fs";
import { type BuildOptions, build } from "esbuild";
import { write } from "./steps.ts";

const FOLDER = "dist/libraries";
const shared = {
  tsconfigRaw: {},
  bundle: true,
  minify: true,
  metafile: true,
  target: "es2022",
  logLevel: "error",
} satisfies BuildOptions;

export async function bundleLibraries(): Promise<void> {
  const forNode = { ...shared, platform: "node", format: "cjs" } as const;
  const workbook = { ...shared, entryPoints: ["js/eval/workbook.ts"] };
  const [thread, ...others] = await Promise.all([
    build({
      ...forNode,
      entryPoints: ["js/eval/sandbox/thread.ts"],
      loader: { ".wasm": "base64" },
      // It picks the build of QuickJS's loader that needs no `import.meta`.
      conditions: ["iife"],
      write: false,
    }),
    build({ ...forNode, entryPoints: ["js/cli/eval/programs/loader.ts"], outfile: `${FOLDER}/loader.cjs` }),
    build({ ...workbook, format: "esm", outfile: `${FOLDER}/workbook.js` }),
    build({ ...workbook, format: "cjs", outfile: `${FOLDER}/workbook.cjs` }),
  ]);
  // As text, so that the thread starts wherever a bundler has moved the package's files to.
  write(`${FOLDER}/sandbox.cjs`, `module.exports = ${JSON.stringify(thread.outputFiles[0]?.text)};\n`);
  write(`${FOLDER}/no-sandbox.cjs`, 'module.exports = "";\n');
  write(
    `${FOLDER}/licenses.txt`,
    licenses([thread, ...others].flatMap((it) => Object.keys(it.metafile.inputs))),
  );
}

function licenses(inputs: string[]): string {
  const packages = new Set(
    inputs.flatMap((path) => /.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []),
  );
  const notices = [...packages].sort().map((folder) => {
    const [file] = globSync(`${folder}/LICEN[CS]E*`);
    if (!file) throw new Error(`${folder} has no licence file`);
    return `## ${folder.split("node_modules/").at(-1)}\n\n${readFileSync(file, "utf8").trim()}\n`;
  });
  return notices.join("\n");
}
