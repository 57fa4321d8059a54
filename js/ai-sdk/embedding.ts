// `engine.embed` as one of the AI SDK's embedding models.

import type { EmbeddingModelV4 } from "@ai-sdk/provider";
import type { Engine } from "../types/engine.ts";
import type { EmbedRequest } from "../types/kinds.ts";
import { endingOf, errorOf, warningsOf } from "./reply.ts";
import { unsentOptions } from "./request.ts";

/** Any of `embed`'s options but those that the AI SDK sets. `providerOptions.fairlead` takes them too. */
export type EmbeddingSettings = Omit<EmbedRequest, "model" | "models" | "input" | "signal">;

export function embeddingModelOf(
  engine: () => Engine | PromiseLike<Engine>,
  model: string,
  settings: EmbeddingSettings = {},
): EmbeddingModelV4 {
  return {
    specificationVersion: "v4",
    provider: "fairlead",
    modelId: model,
    // Keeps a request within the engine's size limit. The engine splits it further as its vendor requires.
    maxEmbeddingsPerCall: 2048,
    supportsParallelCalls: true,
    async doEmbed(call) {
      const result = await (await engine()).embed({
        ...settings,
        ...(call.dimensions !== undefined && { dimensions: call.dimensions }),
        ...call.providerOptions?.fairlead,
        model,
        input: call.values,
        signal: call.abortSignal,
      });
      if (!result.success) throw errorOf(result, call.abortSignal);
      const unsent = unsentOptions(call).map((feature) => ({ type: "unsupported" as const, feature }));
      return {
        embeddings: result.value,
        usage: result.usage ? { tokens: result.usage.inputTokens } : undefined,
        providerMetadata: endingOf(result).providerMetadata,
        warnings: [...unsent, ...warningsOf(result)],
      };
    },
  };
}
