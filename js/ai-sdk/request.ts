// An AI SDK call as a run's request.

import type {
  LanguageModelV4CallOptions,
  LanguageModelV4Message,
  LanguageModelV4ToolResultOutput,
  SharedV4FileData,
  SharedV4ProviderOptions,
  SharedV4Warning,
} from "@ai-sdk/provider";
import { isStandardSchema } from "../engine/schema.ts";
import type { Part } from "../generated/types.ts";
import type { Input, MessageInput, RunRequest } from "../types/requests.ts";
import type { StandardSchema } from "../types/schema.ts";
import type { Carried } from "./reply.ts";

type SdkPart = Exclude<LanguageModelV4Message["content"], string>[number];
type Unsupported = (feature: string) => [];

export function requestOf(call: LanguageModelV4CallOptions, settings: RunRequest) {
  const warnings: SharedV4Warning[] = [];
  const unsupported: Unsupported = (feature) => {
    warnings.push({ type: "unsupported", feature });
    return [];
  };
  const perCall = call.providerOptions?.fairlead;
  for (const feature of unsentOptions(call)) unsupported(feature);

  const { toolChoice, responseFormat: format, reasoning } = call;
  const tools = call.tools?.flatMap((tool) =>
    tool.type === "function"
      ? { name: tool.name, description: tool.description, parameters: tool.inputSchema, strict: tool.strict }
      : unsupported(`provider tool ${tool.id}`),
  );
  const given: RunRequest = {
    messages: call.prompt
      .map((message) => messageOf(message, unsupported))
      .filter(({ content }) => content.length),
    signal: call.abortSignal,
    maxTokens: call.maxOutputTokens,
    temperature: call.temperature,
    topP: call.topP,
    topK: call.topK,
    presencePenalty: call.presencePenalty,
    frequencyPenalty: call.frequencyPenalty,
    stopSequences: call.stopSequences,
    seed: call.seed,
    effort: reasoning === "provider-default" ? undefined : reasoning,
    ...(tools?.length && {
      tools,
      toolChoice: toolChoice?.type === "tool" ? { name: toolChoice.toolName } : toolChoice?.type,
    }),
    ...(format?.type === "json" &&
      (format.schema
        ? { schema: schemaOf(format.schema) }
        : { outputType: "object", responseFormat: "json" })),
  };
  // The SDK checks and repairs tool calls itself, for which it needs them as they were made.
  const request = overlay(
    { exposeMalformedArgs: true, checkToolCalls: false },
    settings,
    given,
    perCall ?? {},
  );
  return { request, warnings };
}

/** Later layers win, but `undefined` never overrides. */
function overlay(...layers: object[]): RunRequest {
  return Object.fromEntries(layers.flatMap(Object.entries).filter(([, value]) => value !== undefined));
}

/**
 * The SDK checks and transforms the value itself, so the engine must neither refuse the schema nor change
 * the value. Where Zod has left its check on the JSON Schema, that check still earns a rerun.
 */
function schemaOf(json: object): StandardSchema {
  async function validate(value: unknown) {
    const verdict = isStandardSchema(json) ? await json["~standard"].validate(value) : undefined;
    return verdict?.issues ? verdict : { value };
  }
  return { "~standard": { validate, jsonSchema: { input: () => ({ ...json }) } } };
}

function messageOf(message: LanguageModelV4Message, unsupported: Unsupported): MessageInput {
  const given: SdkPart[] =
    message.role === "system" ? [{ type: "text", text: message.content }] : message.content;
  const signed = given.map((part) => carriedBy(part).reasoning).find(Boolean);
  const parts = given.flatMap((part) => {
    if (signed && part.type === "reasoning") return [];
    const { signature } = carriedBy(part);
    return partOf(part, unsupported).map((own) => ({
      ...own,
      signature,
      cache: cacheOf(part.providerOptions),
    }));
  });
  const last = parts.at(-1);
  if (last) last.cache ??= cacheOf(message.providerOptions);
  return { role: message.role, content: [...(signed ?? []), ...parts] };
}

function carriedBy(part: SdkPart): Carried {
  // The SDK copies a call's metadata to its result.
  return part.type === "tool-result" ? {} : ((part.providerOptions?.fairlead ?? {}) as Carried);
}

/** Anthropic's own marker is honoured too, so that an existing app keeps its caching. */
function cacheOf(options: SharedV4ProviderOptions | undefined): Part["cache"] {
  const control = options?.anthropic?.cacheControl as { ttl?: Part["cache"] } | undefined;
  return (options?.fairlead?.cache as Part["cache"]) ?? (control && (control.ttl ?? "5m"));
}

function partOf(part: SdkPart, unsupported: Unsupported): Input<Part>[] {
  switch (part.type) {
    case "text":
    case "reasoning":
      return part.text ? [{ type: part.type, text: part.text }] : [];
    case "file":
      return [fileOf(part)];
    case "tool-call":
      return [{ type: "tool_call", id: part.toolCallId, name: part.toolName, arguments: part.input }];
    case "tool-result": {
      const isError = part.output.type.startsWith("error") || part.output.type === "execution-denied";
      const content = outputOf(part.output, unsupported);
      return [{ type: "tool_result", toolCallId: part.toolCallId, content, isError }];
    }
    default:
      return unsupported(`${part.type} parts`);
  }
}

function outputOf(
  output: LanguageModelV4ToolResultOutput,
  unsupported: Unsupported,
): MessageInput["content"] {
  switch (output.type) {
    case "text":
    case "error-text":
      return output.value;
    case "json":
    case "error-json":
      return JSON.stringify(output.value);
    case "execution-denied":
      return output.reason ?? "The call was not allowed to run.";
    case "content":
      return output.value.flatMap((part) =>
        part.type === "custom" ? unsupported("custom parts") : partOf(part, unsupported),
      );
  }
}

function fileOf(file: { data: SharedV4FileData; mediaType: string; filename?: string }): Input<Part> {
  const { data, mediaType, filename: name } = file;
  const type = (["image", "audio", "video"] as const).find((kind) => mediaType.startsWith(kind)) ?? "file";
  switch (data.type) {
    case "text":
      return { type: "text", text: data.text };
    case "data":
      return { type, name, mimeType: mediaType, data: data.data };
    case "url":
      return { type, name, mimeType: mediaType, url: data.url.href };
    case "reference":
      return { type, name, fileId: data.reference.fairlead ?? (Object.values(data.reference)[0] as string) };
  }
}

/** What a call holds for other providers, or for the HTTP request itself. */
export function unsentOptions(
  call: Pick<LanguageModelV4CallOptions, "providerOptions" | "headers">,
): string[] {
  const others = Object.keys(call.providerOptions ?? {}).filter((name) => name !== "fairlead");
  const hasHeaders = Object.keys(call.headers ?? {}).some((name) => name.toLowerCase() !== "user-agent");
  return [...others.map((name) => `providerOptions.${name}`), ...(hasHeaders ? ["headers"] : [])];
}
