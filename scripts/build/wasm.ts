// A wasm module cannot load in parts, so Cargo features give three builds.

import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { publishLibrary, publishWorker } from "./loaders.ts";
import { cargoTarget, root, run, unlessFresh } from "./steps.ts";

const features = { core: "library", tools: "library,tools", worker: "worker" };
export const wasmBuilds = ["core", "tools", "worker"] as const;

type Build = (typeof wasmBuilds)[number];
type Profile = "release" | "debug";

const target = "wasm32-unknown-unknown";
const cargoHome = process.env.CARGO_HOME ?? `${homedir()}/.cargo`;
const proposals = [
  "simd",
  "bulk-memory",
  "reference-types",
  "multivalue",
  "sign-ext",
  "nontrapping-float-to-int",
];

export function buildWasm(build: Build, profile: Profile): void {
  const folder = `target/wasm/${profile}/${build}`;
  unlessFresh(folder, import.meta.filename, () => {
    console.error(`Building ${build}.wasm (${profile})`);
    const artifact = `${cargoTarget}/${target}/${profile}/fairlead`;
    compile(build, profile);
    // The `worker` crate brings JavaScript modules, which only the `web` target can import.
    const glue = build === "worker" ? "--target=web" : "--target=no-modules";
    run("wasm-bindgen", `${artifact}.wasm`, glue, `--out-dir=${folder}`, `--out-name=${build}`);
    if (profile === "release") optimise(`${folder}/${build}_bg.wasm`);
    return `${artifact}.d`;
  });
  if (build === "worker") publishWorker(folder);
  else publishLibrary(build, folder);
}

function compile(build: Build, profile: Profile): void {
  // Panic locations would otherwise name folders on the machine that built the package.
  const remaps = [`--remap-path-prefix=${cargoHome}=cargo`, `--remap-path-prefix=${root}=fairlead`];
  const release = ["--release", `--config=target.${target}.rustflags=${JSON.stringify(remaps)}`];
  // Browsers download the core. The others gain nothing above "s": their time goes to cache misses.
  if (build === "core") release.push('--config=profile.release.opt-level="z"');
  run(
    "cargo",
    "rustc",
    "--quiet",
    "--lib",
    "--crate-type=cdylib",
    `--target=${target}`,
    "--no-default-features",
    `--features=${features[build]}`,
    ...(profile === "release" ? release : []),
  );
}

function optimise(file: string): void {
  const enabled = proposals.map((proposal) => `--enable-${proposal}`);
  // Functions that stay whole, beside their like, compress better.
  const passes = ["-Oz", "--one-caller-inline-max-function-size=0", "--reorder-functions-by-name"];
  run("wasm-opt", file, ...passes, "--strip-debug", "--strip-producers", ...enabled, "-o", file);
  const bytes = readFileSync(file);
  const leaked = [`${cargoHome}/`, `${root}/src/`].find((path) => bytes.includes(path));
  if (leaked) throw new Error(`${file} names ${leaked}; unset RUSTFLAGS, which hides the build's own flags`);
}
