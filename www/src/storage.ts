import { createStore, get, set } from "idb-keyval";
import { create } from "zustand";

export const database = createStore("fairlead", "workbench");

/** Why work is not being saved, if it is not. */
export const useStorageFault = create<string | null>(() => null);

export function reportStorageFault(error: unknown): undefined {
  useStorageFault.setState(String(error));
}

/** A store whose state survives a reload. `toSave` takes out what must not be written down. */
export async function remembered<State extends object>(
  key: string,
  initial: State,
  toSave: (state: State) => State = (state) => state,
) {
  const read = async () => get<State>(key, database);
  const saved = await read().catch(reportStorageFault);
  const store = create<State>(() => ({ ...initial, ...saved }));
  const write = async (state: State) => set(key, toSave(state), database);
  store.subscribe((state) => write(state).catch(reportStorageFault));
  return store;
}
