// Where the page may send requests. These are remembered; their keys are not.

import type { Protocol } from "fairlead";
import presets from "../../../src/catalog/vendor/presets.json";
import { remembered } from "../storage.ts";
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

export const usePlaces = await remembered<Places>("places", { endpoints: [], gatewayUrl: location.origin });

export const presetNames = Object.keys(presets);

/** The presets that need a key and nothing else. */
export const hostedVendors = Object.entries(presets).flatMap(([name, preset]) =>
  "baseUrl" in preset && /^https:[^$]+$/.test(preset.baseUrl) ? [name] : [],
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

/** A key that was given for one gateway never follows to another. */
export function setGatewayUrl(typed: string): string {
  const gatewayUrl = readUrl(typed).replace(/\/v1$/, "");
  if (gatewayUrl !== usePlaces.getState().gatewayUrl) useKeys.setState({ [GATEWAY]: "" });
  usePlaces.setState({ gatewayUrl });
  return gatewayUrl;
}
