import type { EvalCase } from "fairlead/eval";

/** More than a cell can show. Laying out the whole of a long text would only cost time. */
export const excerpt = (text: string) => text.slice(0, 160);

export function CaseTitle({ description, vars }: Partial<EvalCase>) {
  const [first = "No variables", ...rest] = description ? [description] : Object.values(vars ?? {});
  return (
    <span>
      {excerpt(first)} <small>{excerpt(rest.join(" · "))}</small>
    </span>
  );
}
