import type { CellStatus } from "fairlead/eval";
import { Check, Minus, TriangleAlert, X } from "lucide-react";
import { Badge } from "../ui/states.tsx";

const looks = {
  pass: ["good", Check],
  fail: ["bad", X],
  error: ["warn", TriangleAlert],
  skipped: ["neutral", Minus],
} as const;

export function Verdict({ status }: { status: CellStatus }) {
  const [tone, Icon] = looks[status];
  return (
    <Badge tone={tone}>
      <Icon />
      {status}
    </Badge>
  );
}
