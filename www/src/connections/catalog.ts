import type { Catalog } from "fairlead";
import { GATEWAY } from "./keys.ts";
import { type Places, variableOf } from "./places.ts";
import { scriptedCatalog, scriptedModels } from "./scripted.ts";

export const vendorOf = (model: string) => model.split("/")[0] ?? "";

function vendorsOf({ endpoints, gatewayUrl }: Places) {
  const gateway = {
    baseUrl: `${gatewayUrl}/v1`,
    apiKeyEnv: "FAIRLEAD_KEY",
    keyless: false,
    // A page that came over plain HTTP from this very host has nothing more to lose to it.
    ...(gatewayUrl === location.origin && location.protocol === "http:" && { allowInsecureHttp: true }),
  };
  const own = endpoints.map(
    ({ name, ...endpoint }) => [name, { ...endpoint, apiKeyEnv: variableOf(name) }] as const,
  );
  return [[GATEWAY, gateway] as const, ...own];
}

/** All that the page knows, beyond the presets. */
export function wholeCatalog(places: Places): Catalog {
  const { vendors, models } = scriptedCatalog(scriptedModels, true);
  return { vendors: { ...Object.fromEntries(vendorsOf(places)), ...vendors }, models };
}

/** The least that runs `names` outside the page; undefined when the presets are enough. */
export function catalogFor(names: string[], places: Places): Catalog | undefined {
  const scripted = scriptedCatalog(names, false);
  const used = vendorsOf(places).filter(([vendor]) => names.some((name) => vendorOf(name) === vendor));
  const vendors = { ...Object.fromEntries(used), ...scripted.vendors };
  if (Object.keys(vendors).length === 0) return undefined;
  return Object.keys(scripted.models).length > 0 ? { vendors, models: scripted.models } : { vendors };
}
