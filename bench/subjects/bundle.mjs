import { build } from "esbuild";

/** Bundles for a browser, as an app would. The files are not written. */
export async function bundle(contents, resolveDir) {
  const { outputFiles } = await build({
    bundle: true,
    minify: true,
    splitting: true,
    format: "esm",
    platform: "browser",
    logLevel: "error",
    // Loaded only when it is used.
    external: ["#tools"],
    stdin: { contents, resolveDir },
    outdir: "out",
    write: false,
  });
  return outputFiles;
}

export const coreWasm = new URL("../../dist/wasm/core.wasm", import.meta.url);
