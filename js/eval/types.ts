import type {
  EvalCell,
  EvalPlan,
  EvalProgress,
  EvalResult,
  EvalSettings,
  ProgramJob,
  SandboxJob,
} from "../generated/types.ts";

/**
 * Evaluates `job.script` where there are no keys and no network, and resolves to the string that it gives.
 * It rejects after `job.timeoutMs`. Jobs come one at a time.
 */
export type Sandbox = (job: SandboxJob) => Promise<string>;

/** Keeps answers between runs. A key is 64 hexadecimal digits, and entries older than 14 days are not used. */
export interface AnswerCache {
  get(key: string): Promise<string | undefined>;
  set(key: string, value: string): Promise<void>;
}

/** Runs a suite's own programs for `fairlead eval`. Each answer is JSON with a `value`, or what was `thrown`. */
export interface Programs {
  run(job: ProgramJob, timeoutMs: number): Promise<string>;
  runNow(job: ProgramJob): string;
}

/** Where a suite's `file://` leads. Paths are relative to the suite, with `/` between their parts. */
export interface SuiteFiles {
  /** Undefined when there is no such file. */
  read(path: string): Uint8Array | undefined;
  /** The paths of the files in `folder` and up to `depth` folders below it, each starting with `folder`. */
  list(folder: string, depth: number): string[];
}

export interface EvaluateOptions extends EvalSettings {
  /** YAML or JSON in promptfoo's format, or that shape as an object. */
  suite: string | Uint8Array | object;
  /** By path. A path that is not there matches the only file of its name, as dropped files have no folder. */
  files?: Record<string, string | Uint8Array> | SuiteFiles;
  /** Runs `regex`, `javascript` and transforms. Node has one by default. Without one, a plan checks no syntax. */
  sandbox?: Sandbox;
  /** Without one, every answer is asked for anew. */
  cache?: AnswerCache;
  /** The command line's. They run only with `allowScripts`. */
  programs?: Programs;
  /** An earlier run, which fills in `comparison`. */
  baseline?: EvalResult;
  /** Stops the run. It still resolves, with the remaining cells skipped. */
  signal?: AbortSignal;
  onStart?(plan: EvalPlan): void;
  /** Hears of finished cells, about ten times a second. */
  onCells?(cells: EvalCell[], progress: EvalProgress): void;
}
