// A request's tools, split into what the model is told and the code that the engine calls back.

import type { ToolAbilities, ToolCall, ToolReview } from "../generated/types.ts";
import type { ToolInput } from "../types/tools.ts";
import { callable } from "./bridge.ts";
import { toJson } from "./json.ts";
import { isStandardSchema, Validator } from "./schema.ts";

/** The `ToolHost` of src/engine/tool_host.rs, for one run. Calls and answers cross as JSON text. */
export class ToolRunner {
  /** The tools without their functions. */
  readonly definitions: object[] = [];
  readonly abilities: string;
  readonly #tools = new Map<string, { tool: ToolInput; validator: Validator | undefined }>();
  #controller: AbortController | undefined;
  #running = 0;

  constructor(tools: readonly ToolInput[]) {
    const abilities: ToolAbilities = { executes: [], validates: [] };
    for (const [index, tool] of tools.entries()) {
      const { execute, needsApproval: _, ...definition } = tool;
      if (this.#tools.has(tool.name))
        throw new TypeError(`tools[${index}]: two tools are named \`${tool.name}\``);
      if (execute !== undefined) {
        callable(execute, `tools[${index}].execute`);
        abilities.executes.push(tool.name);
      }
      const validator = isStandardSchema(tool.parameters) ? new Validator(tool.parameters) : undefined;
      if (validator) abilities.validates.push(tool.name);
      this.#tools.set(tool.name, { tool, validator });
      this.definitions.push(definition);
    }
    this.abilities = toJson(abilities);
  }

  readonly review = async (argumentList: string): Promise<string> => {
    const { call, tool, validator } = this.#find(argumentList);
    const errors = (await validator?.check(call.arguments)) ?? [];
    const review: ToolReview = { errors, needsApproval: false };
    if (errors.length === 0) {
      const input = validator ? validator.outputFor(call.arguments) : call.arguments;
      const asked = tool.needsApproval;
      review.needsApproval = Boolean(typeof asked === "function" ? await asked(input) : asked);
    }
    return JSON.stringify(review);
  };

  readonly execute = async (argumentList: string): Promise<string> => {
    const { call, tool, validator } = this.#find(argumentList);
    const input = validator ? validator.outputFor(call.arguments) : call.arguments;
    this.#controller ??= new AbortController();
    this.#running++;
    try {
      const output = await tool.execute?.(input, { signal: this.#controller.signal, toolCallId: call.id });
      return toJson(output instanceof Blob ? await mediaOf(output) : output, { isUsers: true });
    } finally {
      this.#running--;
    }
  };

  /** Tells the tools that are still running that the run has ended. */
  stop(): void {
    if (this.#running > 0) this.#controller?.abort();
  }

  #find(argumentList: string) {
    const [call] = JSON.parse(argumentList) as [ToolCall];
    const found = this.#tools.get(call.name);
    if (!found) throw new Error(`there is no tool \`${call.name}\``);
    return { call, ...found };
  }
}

async function mediaOf(blob: Blob): Promise<object> {
  const [family = ""] = blob.type.split("/");
  return {
    type: ["image", "audio", "video"].includes(family) ? family : "file",
    mimeType: blob.type || "application/octet-stream",
    data: await blob.arrayBuffer(),
    name: blob instanceof File ? blob.name : undefined,
  };
}
