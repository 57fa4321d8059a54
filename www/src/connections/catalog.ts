import type { Catalog } from "fairlead";
import { useModels } from "../model/stored.ts";
import { BROWSER } from "./drivers.ts";
import { CLIENT_KEY_VARIABLE, GATEWAY } from "./keys.ts";
import { presetNames, usePlaces, variableOf } from "./places.ts";
import { scriptedCatalog, scriptedModels } from "./scripted.ts";

/** Where `llama-server -m FILE.gguf` listens, which is how a browser's model runs outside it. */
const LLAMA_SERVER = { preset: "llamacpp" };

export const vendorOf = (model: string) => model.split(/[/:]/)[0] ?? "";

function connectedVendors() {
  const { endpoints, gatewayUrl } = usePlaces.getState();
  const gateway = {
    baseUrl: `${gatewayUrl}/v1`,
    apiKeyEnv: CLIENT_KEY_VARIABLE,
    keyless: false,
    // A page that came over plain HTTP from this very host has nothing more to lose to it.
    ...(gatewayUrl === location.origin && location.protocol === "http:" && { allowInsecureHttp: true }),
  };
  const own = endpoints.map(
    ({ name, ...endpoint }) => [name, { ...endpoint, apiKeyEnv: variableOf(name) }] as const,
  );
  return Object.fromEntries([[GATEWAY, gateway] as const, ...own]);
}

/** All that the page knows, beyond the presets. */
export function pageCatalog(): Catalog {
  const { vendors, models } = scriptedCatalog(scriptedModels);
  // A spending cap refuses a model that has no price.
  const free = useModels.getState().models.map(({ name, storedAt }) => {
    const model = {
      vendor: BROWSER,
      apiName: name,
      price: { input: 0, output: 0 },
      supportsStructuredOutput: true,
    };
    // Cached answers are found by the catalog, which must therefore change with the file.
    return [`${BROWSER}-${name}`, { ...model, description: `Stored at ${storedAt}` }];
  });
  return {
    vendors: { [BROWSER]: { driver: BROWSER }, ...connectedVendors(), ...vendors },
    models: { ...models, ...Object.fromEntries(free) },
  };
}

/** The least that runs `names` outside the page, on a gateway too. Scripted models keep their replies to `text`. */
export function catalogFor(names: string[], text: string): Catalog | undefined {
  const scripted = scriptedCatalog(names, text);
  const presets = Object.fromEntries(presetNames.map((name) => [name, {}]));
  const known: NonNullable<Catalog["vendors"]> = {
    ...presets,
    [BROWSER]: LLAMA_SERVER,
    ...connectedVendors(),
    ...scripted.vendors,
  };
  const used = Object.entries(known).filter(([vendor]) =>
    names.some((name) => name.startsWith(`${vendor}/`)),
  );
  if (used.length === 0) return undefined;
  const vendors = Object.fromEntries(used);
  return Object.keys(scripted.models).length > 0 ? { vendors, models: scripted.models } : { vendors };
}
