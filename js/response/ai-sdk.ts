// The AI SDK's UI message stream, which `useChat` reads.

import type { EngineEvent, ToolCall, ToolResult } from "../generated/types.ts";
import type { PublicError } from "../types/response.ts";
import type { PausableResult } from "../types/results.ts";
import type { Format } from "./format.ts";

/** What a tool throws may tell of the server's insides. */
const TOOL_FAILED = "The tool call failed.";

const FINISH_REASONS: Record<string, string> = {
  end_turn: "stop",
  stop_sequence: "stop",
  max_tokens: "length",
  tool_use: "tool-calls",
};

export class UiMessageFormat implements Format {
  readonly headers = { "x-vercel-ai-ui-message-stream": "v1" };
  readonly trailer = "data: [DONE]\n\n";
  #isInStep = false;
  #parts = 0;
  #open: { kind: "text" | "reasoning"; id: string } | undefined;
  /** The ids of this step's calls whose input has been sent. */
  readonly #calls = new Set<string>();

  start(): object[] {
    return [{ type: "start" }];
  }

  event(event: EngineEvent): object[] {
    switch (event.type) {
      case "text":
      case "reasoning":
        return [...this.#startStep(), ...this.#delta(event.type, event.text)];
      case "tool_call":
        return this.#call(event);
      case "tool_result":
        return this.#result(event);
      case "restart":
        this.#open = undefined;
        return this.#isInStep ? [{ type: "reset-step" }] : [];
      case "step":
        // The calls that are handed back belong to this step, and are known only at the run's end.
        return event.step.toolResults.length < event.step.toolCalls.length ? [] : this.#endStep();
      default:
        return [];
    }
  }

  end({ toolCalls, approvalRequests, stopReason }: PausableResult): object[] {
    return [
      ...[...toolCalls, ...approvalRequests].flatMap((call) => this.#call(call)),
      ...approvalRequests.map(({ id }) => ({
        type: "tool-approval-request",
        approvalId: id,
        toolCallId: id,
      })),
      ...this.#endStep(),
      { type: "finish", finishReason: FINISH_REASONS[stopReason ?? ""] ?? "other" },
    ];
  }

  error({ message }: PublicError): object[] {
    return [...this.#endPart(), { type: "error", errorText: message }];
  }

  #delta(kind: "text" | "reasoning", delta: string): object[] {
    const chunks: object[] = [];
    if (this.#open?.kind !== kind) {
      chunks.push(...this.#endPart());
      this.#open = { kind, id: String(this.#parts++) };
      chunks.push({ type: `${kind}-start`, id: this.#open.id });
    }
    return [...chunks, { type: `${kind}-delta`, id: this.#open.id, delta }];
  }

  #call({ id, name, arguments: input }: ToolCall): object[] {
    if (this.#calls.has(id)) return [];
    this.#calls.add(id);
    const chunk = { type: "tool-input-available", toolCallId: id, toolName: name, input };
    return [...this.#startStep(), ...this.#endPart(), chunk];
  }

  #result({ toolCallId, name, output, isError }: ToolResult): object[] {
    if (!this.#calls.has(toolCallId)) {
      // It was rejected before it started, so the client has not heard of it.
      const chunk = {
        type: "tool-input-error",
        toolCallId,
        toolName: name,
        input: {},
        errorText: TOOL_FAILED,
      };
      return [...this.#startStep(), ...this.#endPart(), chunk];
    }
    if (isError) return [{ type: "tool-output-error", toolCallId, errorText: TOOL_FAILED }];
    return [{ type: "tool-output-available", toolCallId, output }];
  }

  #endPart(): object[] {
    const open = this.#open;
    this.#open = undefined;
    return open ? [{ type: `${open.kind}-end`, id: open.id }] : [];
  }

  #startStep(): object[] {
    if (this.#isInStep) return [];
    this.#isInStep = true;
    return [{ type: "start-step" }];
  }

  #endStep(): object[] {
    if (!this.#isInStep) return [];
    this.#isInStep = false;
    this.#calls.clear();
    return [...this.#endPart(), { type: "finish-step" }];
  }
}
