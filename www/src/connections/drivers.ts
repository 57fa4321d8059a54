// The drivers that the page's catalog names.

import type { Driver } from "fairlead";

/** The vendor under which a model in the browser is named, and the name of its driver. */
export const BROWSER = "browser";

/** The driver of a vendor that a project names and the page has no connection to. */
export const UNCONNECTED = "unconnected";

export const unconnected: Driver = ({ vendor }) => {
  const message = `The page has no vendor \`${vendor}\`. Add an endpoint of that name under Connections.`;
  throw Object.assign(new Error(message), { class: "model" });
};
