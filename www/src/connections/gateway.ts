import { create } from "zustand";

/** What the connected gateway lets this client name. */
export const useGatewayModels = create<string[]>(() => []);

export interface GatewayAccess {
  url: string;
  key: string;
}

/** Calls one of a gateway's JSON routes, and throws its message if it declines. */
export async function callGateway<Reply>(
  { url, key }: GatewayAccess,
  path: string,
  { method = "GET", body }: { method?: string; body?: object } = {},
): Promise<Reply> {
  if (!/^[ -~]*$/.test(key)) throw new Error("The key holds characters that no key has. Paste it again.");
  const response = await fetch(`${url}${path}`, {
    method,
    headers: { authorization: `Bearer ${key}`, ...(body && { "content-type": "application/json" }) },
    body: body && JSON.stringify(body),
    cache: "no-store",
    redirect: "error",
    signal: AbortSignal.timeout(30_000),
  }).catch(() => {
    const hint = url.startsWith(location.origin)
      ? ""
      : `, and that gateway.corsOrigins lists ${location.origin}`;
    throw new Error(`${url} did not answer. Check that the gateway is running${hint}.`);
  });
  if (response.status === 401) throw new Error("The gateway did not accept that key.");
  const reply = await response.json().catch(() => undefined);
  if (response.ok && reply !== undefined) return reply;
  throw new Error(
    reply?.error?.message ?? `${url} is not answering as a gateway does (HTTP ${response.status}).`,
  );
}
