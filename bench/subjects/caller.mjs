// Calls one library, in the process or page that is measured.

import { makeCase } from "../harness/cases.mjs";
import { load } from "../harness/load.mjs";

const cases = {};
let call;

/** `library` is a module with a `connect`, or its URL. */
export async function open(library, url) {
  call = await (typeof library === "string" ? await import(library) : library).connect(url);
}

export function run(name, seed, limits) {
  cases[name] ??= makeCase(name, seed);
  return load(call, cases[name], limits);
}
