// The format that js/client.ts reads.

import type { PartialEdit } from "../partial.ts";
import type { ResponseEvent } from "../types/response.ts";
import type { Format } from "./format.ts";

/** A partial value travels as its edits, so that the bytes grow no faster than the value. */
export type SentEvent = Exclude<ResponseEvent, { type: "partial" }> | { type: "edits"; edits: PartialEdit[] };

export const ownFormat: Format = {
  headers: {},
  trailer: "",
  start: () => [],
  event(event): SentEvent[] {
    switch (event.type) {
      case "text":
        return [{ type: "text", text: event.text }];
      case "partial_object":
        return [{ type: "edits", edits: event.edits as PartialEdit[] }];
      case "tool_call":
        return [{ type: "tool_call", id: event.id, name: event.name }];
      case "tool_result":
        return [{ type: "tool_result", id: event.toolCallId, name: event.name, isError: event.isError }];
      case "step":
      case "restart":
        return [{ type: event.type }];
      default:
        return [];
    }
  },
  end({ paused, value, stopReason, toolCalls, approvalRequests }): SentEvent[] {
    if (paused) return [{ type: "pause", toolCalls, approvalRequests }];
    return [{ type: "finish", value, stopReason: stopReason ?? "end_turn" }];
  },
  error: (error): SentEvent[] => [{ type: "error", error }],
};
