// What a browser is told of a run.

import type { ToolCall } from "../generated/types.ts";
import type { PartialValue } from "./results.ts";

/** Why a run failed, in words that are fit for a user. The server has the cause in the run's result. */
export interface PublicError {
  class: "cancelled" | "deadline" | "budget_exceeded" | "context_length" | "refusal" | "network" | "unknown";
  message: string;
}

export type ResponseEvent<Value = unknown> =
  | { type: "text"; text: string }
  | { type: "partial"; value: PartialValue<Value> }
  | { type: "tool_call"; id: string; name: string }
  | { type: "tool_result"; id: string; name: string; isError: boolean }
  /** A step of a tool loop has ended. Any text that follows is the next step's. */
  | { type: "step" }
  /** Everything since the last `step`, or since the start, is void. */
  | { type: "restart" }
  | { type: "finish"; value: Value; stopReason: string }
  | { type: "pause"; toolCalls: ToolCall[]; approvalRequests: ToolCall[] }
  | { type: "error"; error: PublicError };
