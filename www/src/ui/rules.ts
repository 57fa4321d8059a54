// The engine's own rules for what the page shows and saves, so that it agrees with reports and exports.

import { loadRules } from "fairlead/eval";
import { type Amount, NONE } from "./format.ts";

let loaded: Awaited<ReturnType<typeof loadRules>> | undefined;

/** Imports a module that uses the rules. It cannot wait for them itself: a module that fails once stays failed. */
export async function withRules<Module>(load: () => Promise<Module>): Promise<Module> {
  loaded ??= await loadRules();
  return load();
}

export function rules() {
  if (!loaded) throw new Error("This module must be imported through withRules.");
  return loaded;
}

const orNone = (rule: "percent" | "usd" | "duration") => (amount: Amount) =>
  amount == null ? NONE : rules()[rule](amount);

export const percent = orNone("percent");

// An evaluation's amounts, as its reports round them. The playground does not load the rules.
export const usd = orNone("usd");
export const duration = orNone("duration");
