// Version 0.1.0 kept one prompt, one suite and its connections, each whole under one key. This moves them to
// where they are kept now, in one transaction. Its runs stay where they are: see evaluate/archive.ts.

import { promisifyRequest } from "idb-keyval";
import { database, newId, reportStorageFault } from "./database.ts";
import { FIRST_ID, type Kind, type Listing, partsOf, prefixes } from "./parts.ts";

async function take(store: IDBObjectStore, key: string) {
  const value = await promisifyRequest(store.get(key));
  store.delete(key);
  return value;
}

async function list(store: IDBObjectStore, kind: Kind, content: { name: string }) {
  // A tab that still runs the old page may have saved again since the upgrade.
  const isTaken = await promisifyRequest(store.count(prefixes(kind, FIRST_ID).listing));
  const listing: Listing = { id: isTaken ? newId() : FIRST_ID, name: content.name, editedAt: Date.now() };
  const keys = prefixes(kind, listing.id);
  store.put(listing, keys.listing);
  for (const [part, value] of partsOf(content)) store.put(value, keys.parts + part);
}

async function upgrade(store: IDBObjectStore) {
  const draft = await take(store, "draft");
  if (draft) await list(store, "prompt", draft);

  const workspace = await take(store, "workspace");
  if (workspace) {
    const { open: _, ...suite } = workspace;
    await list(store, "suite", { ...suite, name: "My suite" });
  }

  const places = await take(store, "places");
  if (places) {
    store.put(places.gatewayUrl, "gatewayUrl");
    for (const endpoint of places.endpoints) store.put(endpoint, `endpoint/${endpoint.name}`);
  }
  await promisifyRequest(store.transaction);
}

/** Wait for it before the first read. */
export const upgraded = database("readwrite", upgrade).catch(reportStorageFault);
