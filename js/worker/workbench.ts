// The workbench's static files. workerd's disk service gives them no types, so they are set here.

export interface Assets {
  fetch(url: string): Promise<Response>;
}

const TYPES: Record<string, string> = {
  html: "text/html; charset=utf-8",
  js: "text/javascript; charset=utf-8",
  css: "text/css; charset=utf-8",
  svg: "image/svg+xml",
  wasm: "application/wasm",
  woff2: "font/woff2",
};

/** Undefined unless the workbench has this file. */
export async function workbenchFile(assets: Assets, url: string): Promise<Response | undefined> {
  const { pathname, origin } = new URL(url);
  const path = pathname === "/" ? "/index.html" : pathname;
  const type = TYPES[/^(?:\/assets)?\/\w[\w.-]*\.(html|js|css|svg|wasm|woff2)$/.exec(path)?.[1] ?? ""];
  if (!type) return undefined;
  const file = await assets.fetch(origin + path);
  if (!file.ok) return undefined;
  return new Response(file.body, {
    headers: {
      "content-type": type,
      // Names under assets/ hold a hash of their content.
      "cache-control": path.startsWith("/assets/") ? "public, max-age=31536000, immutable" : "no-cache",
      "content-security-policy": "frame-ancestors 'self'",
      // Isolation lets a model in the page run on several threads.
      "cross-origin-opener-policy": "same-origin",
      "cross-origin-embedder-policy": "credentialless",
      // Without this, Firefox keeps an isolated page from framing its own sandbox.
      "cross-origin-resource-policy": "cross-origin",
      "x-content-type-options": "nosniff",
      "referrer-policy": "no-referrer",
    },
  });
}
