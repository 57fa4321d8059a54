import { create } from "zustand";

/** The vendor under which a gateway's routes and models are named. */
export const GATEWAY = "gateway";

/** Where copied code looks for a gateway's client key. `fairlead init` and `fairlead serve` use this name. */
export const CLIENT_KEY_VARIABLE = "FAIRLEAD_CLIENT_KEY";

/** Keys by vendor name. Nothing writes them down. */
export const useKeys = create<Record<string, string>>(() => ({}));

export const presentKeys = (keys: Record<string, string>) =>
  Object.fromEntries(Object.entries(keys).filter(([, key]) => key));

export const useConnectionsOpen = create(() => false);

export const openConnections = () => useConnectionsOpen.setState(true);
