// `engine.evaluate`: the suite runs in the tools build, with the engine's catalog, keys, hooks and budgets.

import { toJson } from "../engine/json.ts";
import { Session } from "../engine/session.ts";
import type { EvalPlan, EvalResult } from "../generated/types.ts";
import { loadTools } from "../tools.ts";
import type { EngineOptions, Ledger } from "../types/options.ts";
import { endpointCaller } from "./endpoint.ts";
import { SuiteError } from "./error.ts";
import { bytesOf, suiteFiles } from "./files.ts";
import { compareRuns, readResult } from "./index.ts";
import { nodeSandbox } from "./sandbox/index.ts";
import type { EvaluateOptions, Sandbox } from "./types.ts";

type Tools = ReturnType<Awaited<ReturnType<typeof loadTools>>>["exports"];

export function planEvaluation(
  engine: Session,
  own: EngineOptions,
  options: EvaluateOptions,
): Promise<EvalPlan> {
  return start(engine, own, options, true);
}

export async function evaluate(
  engine: Session,
  own: EngineOptions,
  options: EvaluateOptions,
): Promise<EvalResult> {
  // Checked first, so that a bad one cannot lose a run that was paid for.
  const baseline = options.baseline && (await readResult(JSON.stringify(options.baseline)));
  const result = await start<EvalResult>(engine, own, options, false);
  return baseline ? { ...result, comparison: await compareRuns(baseline, result) } : result;
}

async function start<T>(
  engine: Session,
  own: EngineOptions,
  options: EvaluateOptions,
  onlyPlans: boolean,
): Promise<T> {
  const {
    suite,
    files,
    sandbox,
    cache,
    programs,
    baseline: _,
    signal,
    onStart,
    onCells,
    ...settings
  } = options;
  if (suite === undefined || suite === null)
    throw new TypeError("suite: expected YAML or JSON text, or an object");
  const text = bytesOf(typeof suite === "string" || suite instanceof Uint8Array ? suite : toJson(suite));
  const [request, folder] = [toJson(settings), suiteFiles(files)];
  // The tools build has every export of the core, under other internal names.
  const build = (await loadTools()) as unknown as ConstructorParameters<typeof Session>[0];
  const tools = new Session(build, {
    ...own,
    catalog: {},
    ledger: own.ledger ?? ledgerOf(engine),
  });
  const usual = sandbox ? undefined : nodeSandbox();
  const stopped = new AbortController();
  const stop = () => stopped.abort();
  const inSandbox = sandbox ? inTurn(sandbox, stopped.signal) : usual?.run;
  const callEndpoint = endpointCaller(own.fetch ?? ((url, init) => fetch(url, init)), stopped.signal);
  signal?.addEventListener("abort", stop);
  try {
    return await tools.supervised<T>((core, resolve, reject) => {
      const guarded = (callback: () => void) => {
        try {
          callback();
        } catch (error) {
          reject(error as Error);
          queueMicrotask(stop);
          throw error;
        }
      };
      const { inbox } = tools;
      const port = (core as InstanceType<Tools["Core"]>).evaluate(
        engine.use((it) => it.catalog()),
        text,
        request,
        tools.bridge,
        {
          read: (path: string) => folder.read(path),
          list: (path: string, depth: number) => folder.list(path, depth),
          hasSandbox: inSandbox !== undefined,
          runInSandbox: (job: string) => inSandbox?.(JSON.parse(job)),
          hasPrograms: programs !== undefined,
          runProgram: (job: string, timeoutMs: number) => programs?.run(JSON.parse(job), timeoutMs),
          runProgramNow: (job: string) => programs?.runNow(JSON.parse(job)),
          hasCache: cache !== undefined,
          getCached: (key: string) => cache?.get(key),
          setCached: (key: string, value: string) => cache?.set(key, value),
          callEndpoint: async (request: string) => JSON.stringify(await callEndpoint(JSON.parse(request))),
          // The bytes are wasm's own, so they are copied before anything is awaited.
          readWorkbook: (bytes: Uint8Array) => readWorkbook(bytes.slice().buffer),
          onlyPlans,
          started: (plan: string) => guarded(() => onStart?.(JSON.parse(plan))),
          report: (cells: string, progress: string) =>
            guarded(() => onCells?.(JSON.parse(cells), JSON.parse(progress))),
          finish: (answer: string) => resolve(JSON.parse(answer)),
          refuse: (code: SuiteError["code"], problems: string, plan?: string) =>
            reject(new SuiteError(code, JSON.parse(problems), plan && JSON.parse(plan))),
        },
      );
      stopped.signal.addEventListener("abort", () => inbox.tell(port, 0, undefined));
      if (signal?.aborted) stop();
    });
  } finally {
    signal?.removeEventListener("abort", stop);
    usual?.close();
  }
}

async function readWorkbook(bytes: ArrayBuffer): Promise<string> {
  return JSON.stringify(await (await import("#workbook")).readWorkbook(bytes));
}

/** One job at a time, so that none is timed while it waits for another. */
function inTurn(sandbox: Sandbox, stopped: AbortSignal): Sandbox {
  let last: Promise<unknown> = Promise.resolve();
  return (job) => {
    const run = async () => {
      stopped.throwIfAborted();
      return sandbox(job);
    };
    const answer = last.then(run, run);
    last = answer;
    return answer;
  };
}

/** The engine's own ledger, which lives in another wasm instance. */
function ledgerOf(engine: Session): Ledger {
  return {
    reserve: (hold) => engine.ask("reserve", { hold }),
    renew: (hold) => engine.ask("renew", { hold }),
    settle: (hold, charge) => engine.ask("settle", { hold, charge }),
    status: ({ name }) => engine.ask("budget", name),
    reset: ({ name }) => engine.ask("resetBudget", name),
  };
}
