// HTTP for the `http` provider.

import { messageOf } from "../errors.ts";
import type { EndpointRequest, EndpointResponse } from "../generated/types.ts";

/** How a browser shows a redirect that it did not follow. */
const OPAQUE_STATUS = 0;

export function endpointCaller(send: (url: string, init: RequestInit) => unknown, stopped: AbortSignal) {
  const open = new Set<AbortController>();
  stopped.addEventListener("abort", () => {
    for (const call of open) call.abort();
  });
  return async ({
    url,
    method,
    headers,
    body,
    timeoutMs,
    maxBytes,
  }: EndpointRequest): Promise<EndpointResponse> => {
    stopped.throwIfAborted();
    const call = new AbortController();
    const timer = setTimeout(
      () => call.abort(new Error(`it did not answer within ${timeoutMs} ms`)),
      timeoutMs,
    );
    open.add(call);
    try {
      // A redirect could carry a key to a host that was not approved.
      const init: RequestInit = { method, headers, body, redirect: "manual", signal: call.signal };
      const response = (await send(url, init)) as Response;
      return {
        status: response.status === OPAQUE_STATUS ? 302 : response.status,
        statusText: response.statusText,
        headers: Object.fromEntries(response.headers),
        body: await textOf(response, maxBytes),
      };
    } catch (error) {
      call.abort();
      const cause = error instanceof Error && error.cause ? error.cause : error;
      throw new Error(`could not call ${url.split(/[/?]/)[2]}: ${messageOf(cause) || messageOf(error)}`);
    } finally {
      clearTimeout(timer);
      open.delete(call);
    }
  };
}

async function textOf({ body }: Response, maxBytes: number): Promise<string> {
  const reader = body?.getReader();
  const decoder = new TextDecoder();
  let text = "";
  let bytes = 0;
  for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
    bytes += chunk.value.length;
    if (bytes > maxBytes) throw new Error(`its response is larger than ${maxBytes >> 20} MB`);
    text += decoder.decode(chunk.value, { stream: true });
  }
  return text + decoder.decode();
}
