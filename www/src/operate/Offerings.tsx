import type { OfferingStatus, Offerings as Reply } from "fairlead";
import { Server } from "lucide-react";
import { navigate } from "../shell/route.ts";
import { count, decimal, duration, plural } from "../ui/format.ts";
import { Share } from "../ui/Share.tsx";
import { Badge, Empty, type Tone } from "../ui/states.tsx";
import { figure, Table } from "../ui/Table.tsx";
import { useReply } from "./admin.ts";
import { Loaded } from "./Loaded.tsx";

const healths: Record<OfferingStatus["health"], [Tone, string]> = {
  ready: ["good", "ready"],
  circuit_open: ["bad", "circuit open"],
  rate_limited: ["warn", "rate limited"],
  at_token_limit: ["warn", "at its token limit"],
};

function healthOf({ health, openCircuits, retryAfterMs, calls, failures }: OfferingStatus) {
  // It is ready again once its circuit's time is up, whether or not it has answered since.
  const isFailing = health === "ready" && calls > 0 && failures >= calls;
  const [tone, text]: [Tone, string] = isFailing ? ["bad", "failing"] : healths[health];
  const notes = [
    openCircuits > 0 && `for ${plural(openCircuits, "client")}`,
    retryAfterMs && `tried again in ${duration(retryAfterMs)}`,
  ];
  return (
    <span className="row">
      <Badge tone={tone}>{text}</Badge>
      <small>{notes.filter(Boolean).join(", ")}</small>
    </span>
  );
}

const tokensOf = ({ tokensLastMinute, tokensPerMinute }: OfferingStatus) =>
  count(tokensLastMinute) + (tokensPerMinute === null ? "" : ` of ${count(tokensPerMinute)}`);

function OfferingTable({ windowSeconds, offerings }: Reply) {
  if (offerings.length === 0) {
    return (
      <Empty icon={Server} title="No offerings yet">
        <p>
          Those of the catalog's models and routes are listed here, and any other once it has been called.
        </p>
      </Empty>
    );
  }
  const allCalls = offerings.reduce((sum, { calls }) => sum + calls, 0);
  return (
    <>
      <p className="muted">
        Calls, failures and shares are of the last {plural(windowSeconds / 60, "minute")}. They are those of
        the process or isolate that answered, so a gateway that has several shows only a part.
      </p>
      <Table
        label="Offerings"
        rows={offerings}
        opener={({ model, vendor }) =>
          () =>
            navigate("operate/audit", { model, vendor })
          }
        columns={[
          { title: "Model", cell: ({ model }) => <code>{model}</code> },
          { title: "Offering", cell: ({ vendor, apiName }) => <code>{`${vendor}/${apiName}`}</code> },
          { title: "Health", cell: healthOf },
          figure<OfferingStatus>("Weight", ({ weight }) => decimal(weight)),
          { title: "Share of its model", cell: ({ share }) => <Share of={share} /> },
          { title: "Share of all", cell: ({ calls }) => <Share of={allCalls ? calls / allCalls : null} /> },
          figure<OfferingStatus>("Calls", ({ calls }) => count(calls)),
          figure<OfferingStatus>("Failed", ({ failures }) => count(failures)),
          figure("Tokens, last minute", tokensOf),
        ]}
      />
    </>
  );
}

export function Offerings() {
  return <Loaded query={useReply<Reply>("/offerings")}>{(reply) => <OfferingTable {...reply} />}</Loaded>;
}
