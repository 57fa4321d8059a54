import * as core from "#core";
import type { BuiltInModel, LibraryOperation } from "../generated/types.ts";
import type { Engine } from "../types/engine.ts";
import type { EngineOptions } from "../types/options.ts";
import type { RunResult, RunStream } from "../types/results.ts";
import { fetchFrom } from "./fetch.ts";
import { supervise } from "./instance.ts";
import { Session } from "./session.ts";
import { Stream } from "./stream.ts";

const evaluation = () => import("../eval/evaluate.ts");

/**
 * Loads a catalog into a new engine. Rejects with a `CatalogError` if the catalog is bad.
 *
 * @example
 * const engine = await createEngine();
 * const result = await engine.run({ model: "openai/gpt-5", template: "Greet {{ name }}", data: { name } });
 */
export async function createEngine(options: EngineOptions = {}): Promise<Engine> {
  const own = withState(options);
  const session = new Session(await supervise(core), own);
  const runs =
    (operation: LibraryOperation) =>
    <Result = RunResult>(request: object) =>
      session.run(operation, request).answer as Promise<Result>;
  return {
    run: runs("chat"),
    chat: runs("chat"),
    stream: (request) => new Stream((write) => session.run("stream", request, write)) as RunStream<never>,
    render: (request) => session.preview("render", request),
    embed: runs("embed"),
    image: runs("image"),
    speech: runs("speech"),
    transcribe: runs("transcribe"),
    rerank: runs("rerank"),
    decide: runs("decide"),
    evaluate: async (request) => (await evaluation()).evaluate(session, own, request),
    planEvaluation: async (request) => (await evaluation()).planEvaluation(session, own, request),
    fetch: (input, init) => fetchFrom(session, input, init),
    inspect: () => session.ask("inspect"),
    checkLive: (models = []) => session.ask("checkLive", models),
    flush: async () => void (await session.ask("flush")),
    budget: (name) => session.ask("budget", name),
    resetBudget: async (name) => void (await session.ask("resetBudget", name)),
    counters: () => session.use((engine) => engine.counters()),
    resetCounters: () => session.use((engine) => engine.resetCounters()),
    thinkingSwitchable: (model) => session.use((engine) => engine.thinkingSwitchable(model)) ?? "unverified",
  };
}

/** The options, with the store and the ledger that `state` stands for. */
function withState({ state, ...options }: EngineOptions): EngineOptions {
  if (!state) return options;
  if (typeof state.storeFor !== "function") throw new TypeError("state: expected `await openState(folder)`");
  if (options.store || options.ledger) throw new TypeError("give `state`, or `store` and `ledger`, not both");
  return { ...options, ledger: state.ledger, store: state.storeFor(options.catalog) };
}

/** The models whose prices are built in. Any other `vendor/apiName` can be called too, at an unknown cost. */
export async function builtInModels(): Promise<BuiltInModel[]> {
  const instance = (await supervise(core))();
  return JSON.parse(instance.call((exports) => exports.builtInModels()));
}
