// The head of a request or a response, as src/web/head.rs writes it.

/** Header names are in lower case. */
export type Head = [urlOrStatus: string, headers: Record<string, string>, method: "GET" | "POST"];

export function readHead(text: string): Head {
  const first = text.indexOf("\n");
  const headers: Record<string, string> = {};
  for (let start = first + 1; start < text.length; ) {
    const colon = text.indexOf(":", start);
    const end = text.indexOf("\n", start);
    headers[text.slice(start, colon)] = text.slice(colon + 1, end);
    start = end + 1;
  }
  if (text.startsWith("GET ")) return [text.slice("GET ".length, first), headers, "GET"];
  return [text.slice(0, first), headers, "POST"];
}
