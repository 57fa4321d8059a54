import { resolve } from "node:path";
import { defineConfig } from "vite";

const dist = resolve(import.meta.dirname, "../dist");

export default defineConfig({
  base: "./",
  // The page is built from the files that the package ships.
  resolve: { alias: { "fairlead/eval": `${dist}/eval.js`, fairlead: `${dist}/index.js` } },
  server: { fs: { allow: [".."] } },
  worker: { format: "es" },
  build: {
    outDir: `${dist}/www`,
    emptyOutDir: true,
    // Browsers with `light-dark()`, which the themes need as it is written.
    target: ["chrome123", "firefox126", "safari18"],
    // The page's policy forbids `data:` URLs.
    assetsInlineLimit: 0,
    reportCompressedSize: false,
    chunkSizeWarningLimit: 700,
    // "use client" means something only to frameworks that render on a server.
    rolldownOptions: { checks: { moduleLevelDirective: false, bundlerTimings: false } },
    license: { fileName: "licenses.txt" },
  },
});
