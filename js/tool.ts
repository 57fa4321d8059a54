import type { Schema } from "./types/schema.ts";
import type { AutomaticTool, ToolInput } from "./types/tools.ts";

/**
 * Returns its argument, with the arguments of `execute` typed by `parameters`.
 *
 * @example
 * const lookup = tool({ name: "lookup", parameters: z.object({ id: z.string() }), execute: ({ id }) => find(id) });
 */
export function tool<const S extends Schema>(definition: AutomaticTool<S>): AutomaticTool<S>;
export function tool<const S extends Schema>(definition: ToolInput<S>): ToolInput<S>;
export function tool(definition: ToolInput): ToolInput {
  return definition;
}
