// Fairlead as a provider for Vercel's AI SDK.

import type { EmbeddingModelV4, LanguageModelV4, LanguageModelV4CallOptions } from "@ai-sdk/provider";
import { createEngine } from "../engine/create.ts";
import type { Engine } from "../types/engine.ts";
import type { EngineOptions } from "../types/options.ts";
import type { RunRequest } from "../types/requests.ts";
import { type EmbeddingSettings, embeddingModelOf } from "./embedding.ts";
import { contentOf, endingOf, errorOf, isAnswer, responseOf, warningsOf } from "./reply.ts";
import { requestOf } from "./request.ts";
import { streamOf } from "./stream.ts";

export type { EmbeddingSettings } from "./embedding.ts";
export { RunFailedError } from "./reply.ts";

/** Any of a run's options but those that the AI SDK sets. `providerOptions.fairlead` takes them too. */
export type ModelSettings = Omit<RunRequest, "model" | "models" | "messages" | "tools" | "schema" | "signal">;

export interface FairleadProvider {
  /** `model` is a route, a catalog model or `vendor/apiName`, or a list of models to fail over through. */
  (model: string | readonly string[], settings?: ModelSettings): LanguageModelV4;
  languageModel(model: string | readonly string[], settings?: ModelSettings): LanguageModelV4;
  /** Takes one model or route, since the vectors of different models cannot be compared. */
  embeddingModel(model: string, settings?: EmbeddingSettings): EmbeddingModelV4;
}

/** A provider on your engine, or on one that is made from `source` at the first call. */
export function createFairlead(source: Engine | PromiseLike<Engine> | EngineOptions = {}): FairleadProvider {
  let made: Promise<Engine> | undefined;
  const engine = () => {
    if ("run" in source || "then" in source) return source;
    made ??= createEngine(source);
    return made;
  };
  const languageModel: FairleadProvider["languageModel"] = (model, settings) => {
    const target = typeof model === "string" ? { model } : { models: model };
    const prepare = (call: LanguageModelV4CallOptions) => requestOf(call, { ...settings, ...target });
    return {
      specificationVersion: "v4",
      provider: "fairlead",
      modelId: String(model),
      // The SDK downloads every URL, so that media works on whichever model answers.
      supportedUrls: {},
      async doGenerate(call) {
        const { request, warnings } = prepare(call);
        const result = await (await engine()).run(request);
        if (!isAnswer(result)) throw errorOf(result, request.signal);
        return {
          ...endingOf(result),
          content: contentOf(result, call.responseFormat?.type === "json"),
          response: responseOf(result),
          warnings: [...warnings, ...warningsOf(result)],
        };
      },
      async doStream(call) {
        const { request, warnings } = prepare(call);
        return { stream: await streamOf((await engine()).stream(request), warnings, request.signal) };
      },
    };
  };
  const embeddingModel: FairleadProvider["embeddingModel"] = (model, settings) =>
    embeddingModelOf(engine, model, settings);
  return Object.assign(languageModel, { languageModel, embeddingModel });
}

/** A provider with no catalog, which finds its keys in the environment. */
export const fairlead: FairleadProvider = /* @__PURE__ */ createFairlead();
