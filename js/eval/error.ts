import type { EvalPlan, SuiteProblem } from "../generated/types.ts";

/** A suite that cannot run. Nothing was sent. Its message has a line for each problem. */
export class SuiteError extends Error {
  override readonly name = "SuiteError";
  readonly code: "invalid_suite" | "approval_needed";
  readonly problems: SuiteProblem[];
  /** With `approval_needed`: what would run, and what is to be approved. */
  readonly plan: EvalPlan | undefined;

  constructor(code: SuiteError["code"], problems: SuiteProblem[], plan?: EvalPlan) {
    super(problems.map(describe).join("\n"));
    this.code = code;
    this.problems = problems;
    this.plan = plan;
  }
}

function describe({ file, line, path, message }: SuiteProblem): string {
  return [file && line ? `${file}:${line}` : file, path, message].filter(Boolean).join(": ");
}
