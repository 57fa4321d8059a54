import type { EvalCase } from "fairlead/eval";

/** More than two lines can show. */
const excerpt = (text: string) => text.slice(0, 140);

export function CaseTitle({ description, vars }: Partial<EvalCase>) {
  const [first = "No variables", ...rest] = description ? [description] : Object.values(vars ?? {});
  return (
    <span>
      {excerpt(first)} <small>{excerpt(rest.join(" · "))}</small>
    </span>
  );
}
