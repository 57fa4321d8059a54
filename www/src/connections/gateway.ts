import { GATEWAY, useKeys } from "./keys.ts";
import { setGatewayUrl } from "./places.ts";
import { useOffered } from "./servers.ts";

export interface GatewayAccess {
  url: string;
  key: string;
}

export interface GatewayRequest {
  method?: string;
  body?: object;
  /** What the reply must be. */
  type?: "json" | "csv";
}

function messageIn(body: string): string | undefined {
  try {
    return JSON.parse(body).error.message;
  } catch {
    return undefined;
  }
}

/** Calls one of a gateway's routes, and throws its message if it declines. */
export async function callGateway(
  { url, key }: GatewayAccess,
  path: string,
  { method = "GET", body, type = "json" }: GatewayRequest = {},
): Promise<Response> {
  if (!/^[ -~]*$/.test(key)) throw new Error("The key holds characters that no key has. Paste it again.");
  const response = await fetch(`${url}${path}`, {
    method,
    headers: { authorization: `Bearer ${key}`, ...(body && { "content-type": "application/json" }) },
    body: body && JSON.stringify(body),
    cache: "no-store",
    redirect: "error",
    signal: AbortSignal.timeout(30_000),
  }).catch(() => {
    const hint = url === location.origin ? "" : `, and that gateway.corsOrigins lists ${location.origin}`;
    throw new Error(`${url} did not answer. Check that the gateway is running${hint}.`);
  });
  if (response.ok && response.headers.get("content-type")?.includes(type)) return response;
  const message = messageIn(await response.text());
  if (response.status === 401 && message) {
    // A gateway that has no keys says that it is closed, and then no key would do.
    throw new Error(
      /\bclosed\b/.test(message)
        ? `No key can work yet: ${message}.`
        : "The gateway did not accept that key.",
    );
  }
  throw new Error(message ?? `${url} is not answering as a gateway does (HTTP ${response.status}).`);
}

/** The connection that this tab has changes only once the new one is known to work. */
export async function connectGateway(access: GatewayAccess) {
  const reply = await callGateway(access, "/v1/models");
  const { data }: { data: { id: string }[] } = await reply.json();
  setGatewayUrl(access.url);
  useKeys.setState({ [GATEWAY]: access.key });
  useOffered.setState({ [GATEWAY]: data.map(({ id }) => `${GATEWAY}/${id}`) });
}
