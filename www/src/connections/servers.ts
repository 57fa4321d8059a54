// Asking the user's own servers what they offer, and why a call to one failed.

import { create } from "zustand";
import { useKeys } from "./keys.ts";
import { type Endpoint, localPresets, usePlaces } from "./places.ts";

const PATIENCE_MS = 5000;

/** By vendor: the models that it said it has, as `vendor/name`. */
export const useOffered = create<Record<string, string[]>>(() => ({}));

export const serverOf = (vendor: string) =>
  [...usePlaces.getState().endpoints, ...localPresets].find(({ name }) => name === vendor);

const probe = (url: string, init?: RequestInit) =>
  fetch(url, {
    cache: "no-store",
    redirect: "error",
    signal: AbortSignal.timeout(PATIENCE_MS),
    ...init,
  }).catch(() => undefined);

function headersOf({ name, protocol }: Endpoint): Record<string, string> {
  const key = useKeys.getState()[name];
  if (!key) return {};
  if (protocol === "anthropic") return { "x-api-key": key, "anthropic-version": "2023-06-01" };
  return protocol === "gemini" ? { "x-goog-api-key": key } : { authorization: `Bearer ${key}` };
}

/** Fills `useOffered`. A server that lists nothing only goes without suggestions. */
export async function askForModels(server: Endpoint) {
  const response = await probe(`${server.baseUrl}/models`, { headers: headersOf(server) });
  const reply = await response?.json().catch(() => undefined);
  const listed: unknown = reply?.data ?? reply?.models;
  if (!Array.isArray(listed)) return;
  const names = listed.map((model) => String(model?.id ?? model?.name).replace(/^models\//, ""));
  useOffered.setState({ [server.name]: names.map((name) => `${server.name}/${name}`) });
}

export interface Diagnosis {
  message: string;
  /** The address that would work. */
  baseUrl?: string;
}

/** A browser tells a page only that a request failed, so the cause is found by trying others. No key is sent. */
export async function diagnose(baseUrl: string): Promise<Diagnosis | undefined> {
  const response = await probe(`${baseUrl}/models`);
  if (!response?.ok && !/\/v\d\w*$/.test(baseUrl)) {
    const versioned = await probe(`${baseUrl}/v1/models`);
    if (versioned && versioned.status !== 404 && versioned.status !== response?.status) {
      return { message: "The address lacks its `/v1`.", baseUrl: `${baseUrl}/v1` };
    }
  }
  if (response) return undefined;
  if (await probe(`${baseUrl}/models`, { mode: "no-cors", redirect: "follow" })) {
    const advice = `Allow \`${location.origin}\` there; for Ollama, set \`OLLAMA_ORIGINS\`.`;
    return { message: `The server is running, but does not allow this page's origin (CORS). ${advice}` };
  }
  return { message: `Nothing answers at \`${baseUrl}\`.` };
}
