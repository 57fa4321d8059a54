import type { Tool } from "../generated/types.ts";
import type { Schema, SchemaValue } from "./schema.ts";

export interface ToolContext {
  /** Aborted when the run is cancelled or passes its deadline. */
  signal: AbortSignal;
  toolCallId: string;
}

// Written as a method, so that a tool with typed arguments fits a list of any tools.
type ApprovalRule<Arguments> = { ask(input: Arguments): boolean | Promise<boolean> }["ask"];

export interface ToolInput<S extends Schema = Schema> extends Omit<Tool, "parameters"> {
  /** The arguments, as a JSON Schema or a Standard Schema that can describe itself as one. */
  parameters?: S;
  /**
   * Runs a call whose arguments are valid. It may return any JSON value, a `Blob`, media parts or an MCP
   * result, and what it throws goes to the model as an error. Without it, the call is handed back to you.
   */
  execute?(input: SchemaValue<S>, context: ToolContext): unknown;
  /** Hands a call back to be approved before it runs. */
  needsApproval?: boolean | ApprovalRule<SchemaValue<S>>;
}

/** A tool that never hands control back, so a run that has only these ends with an answer. */
export interface AutomaticTool<S extends Schema = Schema> extends ToolInput<S> {
  execute(input: SchemaValue<S>, context: ToolContext): unknown;
  needsApproval?: false;
}
