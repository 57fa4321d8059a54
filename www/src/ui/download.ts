export function download(name: string, content: string | Uint8Array) {
  const href = URL.createObjectURL(new Blob([content.slice()], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
