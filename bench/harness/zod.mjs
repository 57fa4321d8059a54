// In a loop, each library is given the same Zod schemas, so that both check a call's arguments.

import { z } from "zod";

const schemas = new WeakMap();

/** Made once for each tool, as an application would. */
export function zodOf(tool) {
  if (!schemas.has(tool)) schemas.set(tool, z.fromJSONSchema(tool.parameters));
  return schemas.get(tool);
}
