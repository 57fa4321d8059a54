// How a run went, as both the playground and a gateway's records show it.

import type { Attempt, RunRecord, RunResult, Usage } from "fairlead";
import { count, duration, spend, usd, words } from "./format.ts";
import { Facts } from "./layout.tsx";
import { Badge, Notice, type Tone } from "./states.tsx";

type RunSummary = RunResult | RunRecord;

export function tokensOf(usage: Usage | null): string {
  if (!usage) return count(null);
  const input = usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens;
  return `${usage.estimated ? "~" : ""}${count(input)} in, ${count(usage.outputTokens)} out`;
}

/** The gateway stopped before the run ended, so its record has neither its attempts nor its time. */
export const wasLost = ({ error }: RunSummary) => error?.code === "gateway_lost";

export const durationOf = (run: RunSummary) => duration(wasLost(run) ? null : run.durationMs);

export function Outcome({ run }: { run: Pick<RunSummary, "status" | "refused"> }) {
  if (run.refused) return <Badge tone="warn">refused</Badge>;
  const tones = { running: "accent", completed: "good", failed: "bad", cancelled: "neutral" } as const;
  return <Badge tone={tones[run.status]}>{run.status}</Badge>;
}

const hasLostRace = ({ error }: Attempt) => error?.code === "race_lost";

/** It was answered after an earlier choice failed, or was skipped for having failed other runs. */
export function hasFailedOver({ status, model, vendor, attempts, selection }: RunSummary): boolean {
  const isOther = (choice: { model: string; vendor: string }) =>
    choice.model !== model || choice.vendor !== vendor;
  const failed = attempts.filter((attempt) => attempt.error && !hasLostRace(attempt));
  const candidates = selection?.candidates ?? [];
  const answering = candidates.findIndex((candidate) => !isOther(candidate));
  const skipped = candidates.filter(
    ({ availability }, rank) => rank < answering && ["circuit_open", "rate_limited"].includes(availability),
  );
  return status === "completed" && [...failed, ...skipped].some(isOther);
}

export function RunFacts({ run }: { run: RunSummary }) {
  const cost = spend(run.totalCostUsd, run.costIncomplete);
  return <Facts facts={{ Time: durationOf(run), Tokens: tokensOf(run.usage), Cost: cost }} />;
}

const repairs: Record<RunSummary["repairs"][number], string> = {
  json5: "JSON5 syntax",
  python_literals: "Python literals",
  added_brace: "a missing brace",
  removed_brace: "an extra brace",
  escaped_quotes: "stray quotes",
  escaped_control_characters: "control characters",
  model: "syntax, by asking a model",
};

/** What the engine mended, rejected or left out. */
export function Findings({ run }: { run: RunSummary }) {
  const failedChecks = run.validationAttempts.filter((check) => !check.valid);
  return (
    <>
      {run.repairs.length > 0 && (
        <Notice>
          <b>Repaired</b> {run.repairs.map((repair) => repairs[repair]).join(", ")}
        </Notice>
      )}
      {failedChecks.map(({ number, errors }) => (
        <Notice key={number} tone="warn">
          <b>Reply {number} was not valid</b>
          {errors.map(({ path, message }, index) => (
            <p key={index}>
              {path && <code>{path}</code>} {message}
            </p>
          ))}
        </Notice>
      ))}
      {run.dropped.length > 0 && (
        <Notice tone="warn">Not sent to this model: {run.dropped.join(", ")}</Notice>
      )}
      {run.warnings.map((warning) => (
        <Notice key={warning} tone="warn">
          {warning}
        </Notice>
      ))}
    </>
  );
}

function verdictOf(attempt: Attempt, wasInvalid: boolean): [Tone, string] {
  const { error, stopReason, category } = attempt;
  if (hasLostRace(attempt)) return ["neutral", "lost the race"];
  if (error) return ["bad", `${error.status ?? ""} ${words(error.class)}`.trim()];
  if (stopReason === "refusal") return ["warn", category ? `refused: ${words(category)}` : "refused"];
  if (stopReason === "max_tokens") return ["warn", "cut at the token limit"];
  return wasInvalid ? ["warn", "not valid"] : ["good", "answered"];
}

export function Timeline({ run }: { run: RunSummary }) {
  const { attempts, validationAttempts } = run;
  const start = attempts[0]?.startedAt ?? 0;
  const span = Math.max(1, ...attempts.map((attempt) => attempt.startedAt + attempt.durationMs - start));
  // Each answer is checked once, in order.
  const answers = attempts.filter((attempt) => !attempt.error && attempt.stopReason !== "refusal");
  return (
    <ol className="timeline" aria-label="Attempts">
      {attempts.map((attempt) => {
        const [tone, verdict] = verdictOf(
          attempt,
          validationAttempts[answers.indexOf(attempt)]?.valid === false,
        );
        const left = `${((attempt.startedAt - start) / span) * 100}%`;
        const { durationMs, firstContentMs, usage, costUsd, error } = attempt;
        const figures = [
          attempt.isHedge && "a hedge",
          duration(durationMs),
          firstContentMs !== null && `first at ${duration(firstContentMs)}`,
          usage && tokensOf(usage),
          usage && costUsd !== null && usd(costUsd),
        ];
        return (
          <li key={attempt.number}>
            <div className="spread">
              <span className="mono">
                {attempt.vendor}/{attempt.apiName}
              </span>
              <Badge tone={tone}>{verdict}</Badge>
            </div>
            <span className="meter" aria-hidden>
              <span
                className={tone}
                style={{ marginLeft: left, width: `${(Math.max(durationMs, 1) / span) * 100}%` }}
              />
            </span>
            <small>{figures.filter(Boolean).join(" · ")}</small>
            {error && error.message !== run.error?.message && <small>{error.message}</small>}
          </li>
        );
      })}
    </ol>
  );
}
