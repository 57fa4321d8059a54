// The package's types: those generated from Rust, then the declarations of js/.

import { copyFileSync, cpSync, mkdirSync, rmSync } from "node:fs";
import { cargoTarget, run, unlessFresh, write } from "./steps.ts";

export function generateTypes(): void {
  const folder = "target/declarations";
  unlessFresh(folder, import.meta.filename, () => {
    console.error("Generating types");
    run("cargo", "build", "--quiet", "--example=declarations", "--features=declarations");
    const generator = `${cargoTarget}/debug/examples/declarations`;
    mkdirSync(folder, { recursive: true });
    run(generator, folder);
    return `${generator}.d`;
  });
  for (const parent of ["js/generated", "dist"]) mkdirSync(parent, { recursive: true });
  copyFileSync(`${folder}/types.ts`, "js/generated/types.ts");
  copyFileSync(`${folder}/catalog.schema.json`, "dist/catalog.schema.json");
}

export function emitDeclarations(): void {
  rmSync("dist/types", { recursive: true, force: true });
  run("tsc", "--project", "tsconfig.build.json");
  // TypeScript learns a declaration's module format from the nearest package.json.
  cpSync("dist/types/import", "dist/types/require", { recursive: true });
  write("dist/types/require/package.json", '{ "type": "commonjs" }\n');
}
