import { resolve } from "node:path";
import { defineConfig } from "vite";

const dist = resolve(import.meta.dirname, "../dist");

export default defineConfig({
  base: "./",
  // The page is built from the files that the package ships.
  resolve: { alias: { "fairlead/eval": `${dist}/eval.js`, fairlead: `${dist}/index.js` } },
  server: { fs: { allow: [".."] } },
  worker: { format: "es", rolldownOptions: { checks: { bundlerTimings: false } } },
  build: {
    outDir: `${dist}/www`,
    emptyOutDir: true,
    // Browsers with `JSON.rawJSON`, and with `light-dark()`, which the themes need as it is written.
    target: ["chrome126", "firefox135", "safari18.4"],
    // Vite asks for a view's style sheet only once, so a view that failed to load would come back bare.
    cssCodeSplit: false,
    // The page's policy forbids `data:` URLs.
    assetsInlineLimit: 0,
    reportCompressedSize: false,
    chunkSizeWarningLimit: 700,
    // "use client" means something only to frameworks that render on a server.
    rolldownOptions: { checks: { moduleLevelDirective: false, bundlerTimings: false } },
    license: { fileName: "licenses.txt" },
  },
});
