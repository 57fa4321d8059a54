// Writes dist/wasm: a library build, its glue, and one small loader for each kind of host.
// `imports` in package.json picks the loader. The Worker's glue is bundled, so it goes to js/generated.

import { copyFileSync, readFileSync } from "node:fs";
import { write } from "./steps.ts";

function loaders(file: string, bytes: Buffer): Record<string, string> {
  const url = `new URL("./${file}", import.meta.url)`;
  return {
    // Workers cannot compile wasm from bytes.
    workerd: `import module from "./${file}";
export const compile = async () => module;`,
    node: `import { readFileSync } from "node:fs";
export const compile = async () => new WebAssembly.Module(readFileSync(${url}));`,
    // Bundlers for servers leave files behind.
    inline: `import { Buffer } from "node:buffer";
export const compile = () => WebAssembly.compile(Buffer.from("${bytes.toString("base64")}", "base64"));`,
    browser: `export async function compile() {
  const response = await fetch(${url});
  if (!response.ok) throw new Error(\`HTTP \${response.status} from \${response.url}\`);
  return WebAssembly.compile(await response.arrayBuffer());
}`,
  };
}

function replaceOnce(text: string, pattern: string | RegExp, replacement: string): string {
  if (text.split(pattern).length !== 2) throw new Error(`wasm-bindgen's glue no longer has one ${pattern}`);
  return text.replace(pattern, replacement);
}

/**
 * wasm-bindgen's glue serves one instance for ever. As the body of a function it serves a new one after
 * a trap, and `js/engine/instance.ts` sees every way into the instance and every timer that it sets.
 */
function supervised(glue: string): string {
  return replaceOnce(glue, "wasm = instance.exports;", "wasm = guard(instance.exports);");
}

function asFactory(glue: string): string {
  const findsItsScript = /if \(typeof document !== 'undefined' && document\.currentScript[^}]*\}/;
  return `export function glue({ guard, watch, setTimeout, clearTimeout }) {
${replaceOnce(supervised(glue), findsItsScript, "")}
return wasm_bindgen;
}
`;
}

/**
 * The `worker` crate answers a panic with `abortIsolate`, at which a local workerd exits. A Worker's timers
 * end with their request, so they need no supervision.
 */
export function publishWorker(folder: string): void {
  let body = supervised(readFileSync(`${folder}/worker.js`, "utf8"));
  body = replaceOnce(body, /^import \{ abortIsolate \}.*/m, "const abortIsolate = () => {};");
  body = replaceOnce(body, /^export \{.*/m, "").replaceAll(/^export (?=class|function)/gm, "");
  const exports = "Object.assign(__wbg_init, { initSync, tell, fail, Gateway, StoredObject })";
  write(
    "js/generated/worker/glue.js",
    `export function glue({ guard, watch }) {\n${body}\nreturn ${exports};\n}\n`,
  );
  write(
    "js/generated/worker/glue.d.ts",
    `${readFileSync(`${folder}/worker.d.ts`, "utf8")}
export interface Exports { Gateway: typeof Gateway; StoredObject: typeof StoredObject; tell: typeof tell; fail: typeof fail }
export declare function glue(supervision: object): Exports & typeof __wbg_init & { initSync: typeof initSync };
`,
  );
  copyFileSync(`${folder}/worker_bg.wasm`, "js/generated/worker/worker.wasm");
}

export function publishLibrary(build: string, folder: string): void {
  const file = `${build}.wasm`;
  const built = `${folder}/${build}_bg.wasm`;
  write(`dist/wasm/${build}.js`, asFactory(readFileSync(`${folder}/${build}.js`, "utf8")));
  copyFileSync(built, `dist/wasm/${file}`);
  for (const [host, loader] of Object.entries(loaders(file, readFileSync(built)))) {
    write(`dist/wasm/${build}.${host}.js`, `${loader}\nexport { glue } from "./${build}.js";\n`);
  }
  const declarations = readFileSync(`${folder}/${build}.d.ts`, "utf8");
  const loader = `export declare function compile(): Promise<WebAssembly.Module>;
export declare function glue(supervision: object): typeof wasm_bindgen & {
  initSync(options: { module: WebAssembly.Module }): unknown;
};`;
  write(`js/generated/${build}.d.ts`, `${declarations}\n${loader}\n`);
}
