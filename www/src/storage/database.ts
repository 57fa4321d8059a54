// The browser's database, which every tab shares. A write names only the keys that changed and is announced
// to the other tabs, so that none of them writes back what it read long ago.

import { createStore, promisifyRequest } from "idb-keyval";
import { create } from "zustand";

export const database = createStore("fairlead", "workbench");

const otherTabs = new BroadcastChannel("fairlead");

/** Why work is not being saved, if it is not. */
export const useStorageFault = create<string | null>(() => null);

export function reportStorageFault(error: unknown): undefined {
  useStorageFault.setState(String(error));
}

export const under = (prefix: string) => IDBKeyRange.bound(prefix, `${prefix}\uffff`);

/** Makes all of the changes or none. A value of undefined deletes its key. */
export async function write(changes: Record<string, unknown>): Promise<void> {
  await database("readwrite", (store) => {
    for (const [key, value] of Object.entries(changes)) {
      if (value === undefined) store.delete(key);
      else store.put(value, key);
    }
    // Once this is called, the write no longer needs the page, and so survives a reload.
    store.transaction.commit();
    return promisifyRequest(store.transaction);
  });
  otherTabs.postMessage(Object.keys(changes));
}

/** Whole keys, in order. */
export const keysUnder = (prefix: string) =>
  database("readonly", (store) => promisifyRequest(store.getAllKeys(under(prefix)))) as Promise<string[]>;

/** Values by what follows `prefix` in their keys, in order. */
export const readUnder = <Value>(prefix: string) =>
  database("readonly", async (store) => {
    const [keys, values] = await Promise.all([
      promisifyRequest(store.getAllKeys(under(prefix))),
      promisifyRequest<Value[]>(store.getAll(under(prefix))),
    ]);
    return new Map(values.map((value, index) => [String(keys[index]).slice(prefix.length), value]));
  });

export const valuesUnder = async <Value>(prefix: string) => [...(await readUnder<Value>(prefix)).values()];

export function onWrittenElsewhere(prefix: string, listener: () => Promise<unknown>) {
  otherTabs.addEventListener("message", ({ data: keys }: MessageEvent<string[]>) => {
    if (keys.some((key) => key.startsWith(prefix))) listener().catch(reportStorageFault);
  });
}

/** Ids sort by the time at which they were made. */
export const newId = () => `${Date.now()}-${Math.random().toString(36).slice(2)}`;
