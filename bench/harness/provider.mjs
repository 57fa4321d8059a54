import { makeCertificate } from "../../tests/support/certificate.mjs";
import { startModule } from "./processes.mjs";

/** A model provider on loopback, in a process of its own. It also serves the files in `folder`. */
export async function startProvider(seed, folder) {
  const { call } = startModule(new URL("./provider-server.mjs", import.meta.url));
  const certificate = makeCertificate(folder);
  const [url, secureUrl] = await call("listen", folder, certificate);
  return { url, secureUrl, certificate, play: (name) => call("play", name, seed) };
}
