// Firefox remembers that an import failed until the page is reloaded, and a reload costs the user their keys.
// So nothing is imported until the page's server is seen to answer.

async function checkServer() {
  const reply = await fetch("./favicon.svg", { cache: "no-store" }).catch(() => undefined);
  if (!reply?.ok) throw new Error("The server that this page came from did not answer.");
}

/** Gives a function that imports a module when it is first called, and that can be called again if that fails. */
export function onDemand<Module>(load: () => Promise<Module>): () => Promise<Module> {
  let loaded: Module | undefined;
  return async () => {
    if (loaded) return loaded;
    await checkServer();
    loaded = await load();
    return loaded;
  };
}
