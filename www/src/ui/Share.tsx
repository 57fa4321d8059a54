import type { Amount } from "./format.ts";
import { Meter } from "./layout.tsx";
import { percent } from "./rules.ts";

/** A part of a whole, from 0 to 1, as a bar and a percentage. */
export function Share({ of }: { of: Amount }) {
  return (
    <span className="row gauge">
      <Meter parts={{ accent: of ?? 0 }} />
      {percent(of)}
    </span>
  );
}
