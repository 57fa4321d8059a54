import type { EvaluateOptions } from "../eval/types.ts";
import type {
  BudgetStatus,
  EvalPlan,
  EvalResult,
  Inspection,
  LiveCheck,
  Media,
  RankedDocument,
  RefusalCounters,
  Transcript,
} from "../generated/types.ts";
import type {
  Answers,
  DecideRequest,
  EmbedRequest,
  ImageRequest,
  Questions,
  RerankRequest,
  Speech,
  SpeechRequest,
  TranscribeRequest,
} from "./kinds.ts";
import type { Checked, PromptValue } from "./prompts.ts";
import type { ChatRequest, RunRequest } from "./requests.ts";
import type { PausableResult, RenderResult, RunResult, RunStream } from "./results.ts";
import type { Schema, SchemaValue } from "./schema.ts";
import type { AutomaticTool } from "./tools.ts";

/** The type that the caller named, else the schema's, else the stored prompt's. */
export type ValueOf<Named, S, Name = string> = [Named] extends [never]
  ? Schema extends S
    ? PromptValue<Name>
    : SchemaValue<S>
  : Named;

type NeverPauses = { tools?: readonly AutomaticTool[] };

/** Its functions need no `this`, so they can be passed around on their own. */
export interface Engine {
  /** Runs a prompt, and any tools that the model calls. A failed run is a result: this never rejects. */
  run<Value = never, const S extends Schema = Schema, Name extends string = string>(
    request: Checked<RunRequest<S>, Name> & NeverPauses,
  ): Promise<RunResult<ValueOf<Value, S, Name>>>;
  run<Value = never, const S extends Schema = Schema, Name extends string = string>(
    request: Checked<RunRequest<S>, Name>,
  ): Promise<PausableResult<ValueOf<Value, S, Name>>>;
  /** `run`, for a conversation. */
  chat<Value = never, const S extends Schema = Schema, Name extends string = string>(
    request: Checked<ChatRequest<S>, Name> & NeverPauses,
  ): Promise<RunResult<ValueOf<Value, S, Name>>>;
  chat<Value = never, const S extends Schema = Schema, Name extends string = string>(
    request: Checked<ChatRequest<S>, Name>,
  ): Promise<PausableResult<ValueOf<Value, S, Name>>>;
  /** `run`, as it happens. The run starts at once. */
  stream<Value = never, const S extends Schema = Schema, Name extends string = string>(
    request: Checked<RunRequest<S>, Name> & NeverPauses,
  ): RunStream<ValueOf<Value, S, Name>>;
  stream<Value = never, const S extends Schema = Schema, Name extends string = string>(
    request: Checked<RunRequest<S>, Name>,
  ): RunStream<ValueOf<Value, S, Name>, PausableResult<ValueOf<Value, S, Name>>>;
  /** The messages that `run` would send. It calls no model and needs no key. */
  render<Name extends string = string>(request: Checked<RunRequest, Name>): Promise<RenderResult>;
  /** One vector for each text, in order. */
  embed(request: EmbedRequest): Promise<RunResult<number[][]>>;
  image(request: ImageRequest): Promise<RunResult<Media[]>>;
  speech(request: SpeechRequest): Promise<RunResult<Speech>>;
  transcribe(request: TranscribeRequest): Promise<RunResult<Transcript>>;
  /** The documents, best first. */
  rerank(request: RerankRequest): Promise<RunResult<RankedDocument[]>>;
  decide<const Asked extends Questions>(request: DecideRequest<Asked>): Promise<RunResult<Answers<Asked>>>;
  /** Runs a suite of prompts, providers and cases. Rejects with a `SuiteError` if it cannot start. */
  evaluate(options: EvaluateOptions): Promise<EvalResult>;
  /** What `evaluate` would run, and which hosts need approval first. It calls nothing. */
  planEvaluation(options: EvaluateOptions): Promise<EvalPlan>;
  /** Answers the gateway's model routes in process. Give it to an OpenAI or Anthropic client as its `fetch`. */
  fetch(input: string | URL | Request, init?: RequestInit): Promise<Response>;
  /** Each route's and prompt's candidates, and which of them have keys. */
  inspect(): Promise<Inspection[]>;
  /** Tries these models, or every candidate of the catalog, on a few small calls. The calls cost money. */
  checkLive(models?: readonly string[]): Promise<LiveCheck[]>;
  /** Waits for every record, audit event and settlement that runs have left behind. */
  flush(): Promise<void>;
  /** Rejects if the catalog has no such budget, or the ledger fails. */
  budget(name: string): Promise<BudgetStatus>;
  /** Forgets the current period's spend. */
  resetBudget(name: string): Promise<void>;
  counters(): RefusalCounters;
  resetCounters(): void;
  /** Whether `thinkingMode: "off"` works on a model, as far as is known without calling it. */
  thinkingSwitchable(model: string): boolean | "unverified";
}
