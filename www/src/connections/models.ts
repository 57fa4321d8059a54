// The names of models that the page can suggest.

import { builtInModels } from "fairlead";
import { useMemo } from "react";
import { useModels } from "../model/stored.ts";
import { useSettled } from "../ui/settled.ts";
import { vendorOf } from "./catalog.ts";
import { BROWSER } from "./drivers.ts";
import { useKeys } from "./keys.ts";
import { hostedVendors } from "./places.ts";
import { scriptedModels } from "./scripted.ts";
import { useOffered } from "./servers.ts";

let hosted: string[] | undefined;

async function hostedModels(): Promise<string[]> {
  hosted ??= (await builtInModels())
    .filter(({ kind, vendor }) => kind === "chat" && hostedVendors.includes(vendor))
    .map(({ vendor, apiName }) => `${vendor}/${apiName}`);
  return hosted;
}

/** Those that can be called now come first. */
export function useModelNames(): string[] {
  const priced = useSettled(hostedModels);
  const keys = useKeys();
  const offered = useOffered();
  const stored = useModels((state) => state.models);
  return useMemo(() => {
    const own = [...stored.map(({ name }) => `${BROWSER}/${name}`), ...Object.values(offered).flat()];
    const withKeys = priced?.filter((model) => keys[vendorOf(model)]) ?? [];
    return [...new Set([...own, ...withKeys, ...scriptedModels, "scripted/echo", ...(priced ?? [])])];
  }, [priced, keys, offered, stored]);
}
