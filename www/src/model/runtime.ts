// Runs a stored model on llama.cpp, which wllama has compiled to WebAssembly and runs in a worker of its own.

import { type ChatCompletionChunk, type ChatCompletionParams, Wllama } from "@wllama/wllama";
import wasmUrl from "@wllama/wllama/esm/wasm/wllama.wasm?url";
import type { Driver, DriverEvent } from "fairlead";
import { BROWSER } from "../connections/drivers.ts";
import { messageOf, textOf } from "../ui/format.ts";
import { storedFile, useModels } from "./stored.ts";

type Call = Parameters<Driver>[0];

const CONTEXT_TOKENS = 4096;
/** A small model can go on for ever. */
const DEFAULT_MAX_TOKENS = 1024;

const failure = (errorClass: string, message: string) =>
  Object.assign(new Error(message), { class: errorClass });

/** Memory holds one model, which answers one call at a time. */
let loaded: { name: string; storedAt?: number; wllama: Wllama } | undefined;
let lastTurn: Promise<void> = Promise.resolve();

async function unload() {
  const wllama = loaded?.wllama;
  loaded = undefined;
  await wllama?.exit();
}

async function load(name: string): Promise<Wllama> {
  const listed = useModels.getState().models.find((model) => model.name === name);
  if (loaded?.name === name && loaded.storedAt === listed?.storedAt) return loaded.wllama;
  const file = await storedFile(name);
  if (!file) throw failure("model", `This browser has no \`${BROWSER}/${name}\`. Load it under Connections.`);
  await unload();
  const quiet = () => {};
  const logger = { debug: quiet, log: quiet, warn: quiet, error: console.error };
  const wllama = new Wllama({ default: new URL(wasmUrl, location.href).href }, { logger });
  // Its fallback for older browsers would fetch code from a CDN.
  wllama.setCompat(null);
  loaded = { name, storedAt: listed?.storedAt, wllama };
  try {
    await wllama.loadModel([file], { n_ctx: CONTEXT_TOKENS, n_parallel: 1, jinja: true });
    if (!wllama.getChatTemplate()) throw new Error("it is damaged, or is not a chat model");
  } catch (error) {
    await unload();
    throw failure("model", `\`${BROWSER}/${name}\` could not be loaded: ${messageOf(error)}`);
  }
  return wllama;
}

function requestOf({ kind, messages, tools, parameters, schema, signal }: Call) {
  const isText = messages.every(
    ({ content }) => typeof content === "string" || content.every(({ type }) => type === "text"),
  );
  if (kind !== "chat" || tools.length > 0 || !isText) {
    throw failure("invalid_request", "A model in the browser takes only a chat of text, with no tools.");
  }
  const json = parameters.responseFormat === "json" ? ({ type: "json_object" } as const) : undefined;
  return {
    messages: messages.map((message) => ({
      role: message.role,
      content: textOf(message),
    })) as ChatCompletionParams["messages"],
    response_format: schema
      ? ({ type: "json_schema", json_schema: { name: "output", schema } } as const)
      : json,
    max_tokens: parameters.maxTokens ?? DEFAULT_MAX_TOKENS,
    temperature: parameters.temperature,
    top_p: parameters.topP,
    top_k: parameters.topK,
    min_p: parameters.minP,
    frequency_penalty: parameters.frequencyPenalty,
    presence_penalty: parameters.presencePenalty,
    seed: parameters.seed,
    stop: parameters.stopSequences,
    stream_options: { include_usage: true },
    abortSignal: signal,
  };
}

/** wllama's own iterator leaves a rejection unhandled when its reader stops early. */
function chunksOf(wllama: Wllama, request: ReturnType<typeof requestOf>) {
  const stream = new ReadableStream<ChatCompletionChunk>({
    start(output) {
      wllama
        .createChatCompletion({ ...request, stream: true, onData: (chunk) => output.enqueue(chunk) })
        .then(
          () => output.close(),
          (error) => output.error(error),
        );
    },
  });
  // The call's signal stops the model.
  return stream.values({ preventCancel: true });
}

/** The engine's driver for these models. */
export async function* answer(call: Call): AsyncGenerator<DriverEvent> {
  const request = requestOf(call);
  const earlier = lastTurn;
  const turn = Promise.withResolvers<void>();
  lastTurn = turn.promise;
  try {
    await earlier;
    call.signal.throwIfAborted();
    const wllama = await load(call.apiName);
    const end: DriverEvent = { costUsd: 0 };
    for await (const { choices, usage } of chunksOf(wllama, request)) {
      const [choice] = choices;
      const delta: { content?: string | null; reasoning_content?: string } = choice?.delta ?? {};
      yield { text: delta.content ?? undefined, reasoning: delta.reasoning_content };
      if (choice?.finish_reason)
        end.stopReason = choice.finish_reason === "length" ? "max_tokens" : "end_turn";
      if (usage) end.usage = { inputTokens: usage.prompt_tokens, outputTokens: usage.completion_tokens };
    }
    yield end;
  } catch (error) {
    // After a trap, such as running out of memory, the instance cannot be used again.
    if (error instanceof Error && error.name === "RuntimeError") await unload();
    throw error;
  } finally {
    turn.resolve();
  }
}
