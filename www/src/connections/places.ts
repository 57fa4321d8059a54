// Where the page may send requests. These are remembered; their keys are not.

import type { Protocol } from "fairlead";
import { get } from "idb-keyval";
import { create } from "zustand";
import presets from "../../../src/catalog/vendor/presets.json";
import { database, onWrittenElsewhere, reportStorageFault, valuesUnder, write } from "../storage/database.ts";
import { upgraded } from "../storage/upgrade.ts";
import { GATEWAY, useKeys } from "./keys.ts";

export interface Endpoint {
  name: string;
  protocol: Protocol;
  baseUrl: string;
}

export interface Places {
  endpoints: Endpoint[];
  gatewayUrl: string;
}

/** Tabs share their endpoints. Each keeps its own gateway, and a new tab starts with the last one used. */
export const usePlaces = create<Places>(() => ({ endpoints: [], gatewayUrl: location.origin }));

const ENDPOINT = "endpoint/";

/** A key that was given for one host never follows its endpoint's name to another. */
function setEndpoints(endpoints: Endpoint[]) {
  const originOf = (endpoint?: Endpoint) => endpoint && new URL(endpoint.baseUrl).origin;
  for (const old of usePlaces.getState().endpoints) {
    const kept = endpoints.find(({ name }) => name === old.name);
    if (originOf(kept) !== originOf(old)) useKeys.setState({ [old.name]: "" });
  }
  usePlaces.setState({ endpoints });
}

const readEndpoints = async () => setEndpoints(await valuesUnder(ENDPOINT));

async function readPlaces() {
  await readEndpoints();
  usePlaces.setState({ gatewayUrl: (await get("gatewayUrl", database)) ?? location.origin });
}

await upgraded;
await readPlaces().catch(reportStorageFault);
onWrittenElsewhere(ENDPOINT, readEndpoints);

const endpointsBut = (name: string) => usePlaces.getState().endpoints.filter((other) => other.name !== name);

export function saveEndpoint(endpoint: Endpoint) {
  setEndpoints([...endpointsBut(endpoint.name), endpoint]);
  write({ [ENDPOINT + endpoint.name]: endpoint }).catch(reportStorageFault);
}

export function removeEndpoint(name: string) {
  setEndpoints(endpointsBut(name));
  write({ [ENDPOINT + name]: undefined }).catch(reportStorageFault);
}

export const presetNames = Object.keys(presets);

/** The presets that need a key and nothing else. */
export const hostedVendors = Object.entries(presets).flatMap(([name, preset]) =>
  "baseUrl" in preset && /^https:[^$]+$/.test(preset.baseUrl) ? [name] : [],
);

/** The presets that run on the user's own machine. */
export const localPresets = Object.entries(presets).flatMap(([name, preset]): Endpoint[] =>
  "baseUrl" in preset && preset.baseUrl.startsWith("http:")
    ? [{ name, protocol: "openai-chat", baseUrl: preset.baseUrl }]
    : [],
);

/** The hosted vendors' keys under their usual variables, which is how suites name them. */
export const asEnvironment = (keys: Record<string, string>) =>
  Object.fromEntries(hostedVendors.map((vendor) => [variableOf(vendor), keys[vendor] || undefined]));

export const variableOf = (vendor: string) => `${vendor.toUpperCase().replaceAll("-", "_")}_API_KEY`;

/** Checks an address as typed. It is saved, so it may not carry a secret. */
export function readUrl(text: string): string {
  const url = URL.canParse(text.trim()) ? new URL(text.trim()) : undefined;
  if (!url || !/^https?:$/.test(url.protocol))
    throw new Error("The address must start with http:// or https://.");
  if (url.username || url.password || url.search) {
    throw new Error("The address cannot hold a password or a query. Put the key in its own field.");
  }
  return `${url.origin}${url.pathname}`.replace(/\/+$/, "");
}

export const readGatewayUrl = (typed: string) => readUrl(typed).replace(/\/v1$/, "");

/** A key that was given for one gateway never follows to another. */
export function setGatewayUrl(gatewayUrl: string) {
  if (gatewayUrl !== usePlaces.getState().gatewayUrl) useKeys.setState({ [GATEWAY]: "" });
  usePlaces.setState({ gatewayUrl });
  write({ gatewayUrl }).catch(reportStorageFault);
}
