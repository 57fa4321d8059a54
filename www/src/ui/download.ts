export function download(name: string, ...parts: (string | Uint8Array)[]) {
  const copies = parts.map((part) => part.slice());
  const href = URL.createObjectURL(new Blob(copies, { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
