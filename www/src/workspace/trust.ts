// A catalog says where keys go, and a project's came with files that may be a stranger's. So the page takes its
// models, routes and prompts, and of its vendors only their names and their scripted replies.

import type { Catalog } from "fairlead";
import { UNCONNECTED } from "../connections/drivers.ts";

export function trustedPart(catalog: Catalog): Catalog {
  const { vendors, models, routes, prompts, defaults, configurations, budgets } = catalog;
  const named = Object.entries(vendors ?? {}).map(([name, vendor]) => [name, { script: vendor?.script }]);
  // Models may name a credential, so each stays, but where it finds no key.
  const emptied = Object.entries(catalog.credentials ?? {}).map(([id, credential]) => [
    id,
    { type: credential?.type, env: "UNSET" },
  ]);
  const credentials = emptied.length > 0 ? Object.fromEntries(emptied) : undefined;
  return {
    vendors: Object.fromEntries(named),
    credentials,
    models,
    routes,
    prompts,
    defaults,
    configurations,
    budgets,
  };
}

/** The page's catalog with what it takes from a project's. `presets` are the vendors that need no entry. */
export function withProject(page: Catalog, whole: Catalog, presets: readonly string[]): Catalog {
  const project = trustedPart(whole);
  const vendors = { ...page.vendors };
  for (const [name, vendor] of Object.entries(project.vendors ?? {})) {
    const own = page.vendors?.[name];
    if (vendor?.script) vendors[name] = { script: { ...own?.script, ...vendor.script } };
    else if (!own) vendors[name] = presets.includes(name) ? {} : { driver: UNCONNECTED };
  }
  return { ...project, vendors, models: { ...page.models, ...project.models } };
}
