import type { IssuedKey } from "fairlead";
import { Plus } from "lucide-react";
import { useState } from "react";
import { addressOf } from "../../shell/route.ts";
import { Confirm } from "../../ui/Confirm.tsx";
import { Button } from "../../ui/controls.tsx";
import { count, plural, utcDate } from "../../ui/format.ts";
import { Badge, Worded } from "../../ui/states.tsx";
import { figure, Table } from "../../ui/Table.tsx";
import { amend, useList } from "../admin.ts";
import { describeCeiling } from "../budgets/terms.tsx";
import { Paged } from "../Loaded.tsx";
import { EditKey } from "./EditKey.tsx";
import { isLive } from "./terms.ts";

function statusOf(key: IssuedKey) {
  const { revokedAt, problem } = key;
  if (!isLive(key)) return <Badge>{revokedAt === null ? "expired" : "revoked"}</Badge>;
  if (!problem) return <Badge tone="good">active</Badge>;
  return (
    <span className="prose">
      <Badge tone="bad">refused</Badge> <Worded text={problem} />
    </span>
  );
}

function budgetsOf({ id, budget, ownBudget }: IssuedKey) {
  const link = (name: string, text: string) => (
    <a className="link" href={addressOf("operate/budgets", { budget: name })}>
      {text}
    </a>
  );
  if (!budget && !ownBudget) return "none";
  return (
    <span className="lines">
      {budget && link(budget, budget)}
      {ownBudget && link(id, describeCeiling(ownBudget))}
    </span>
  );
}

function limitsOf({ effortCeiling, requestsPerMinute, tokensPerMinute, maxConcurrent }: IssuedKey) {
  const limits = [
    requestsPerMinute && `${plural(requestsPerMinute, "request")} a minute`,
    tokensPerMinute && `${plural(tokensPerMinute, "token")} a minute`,
    maxConcurrent && `${count(maxConcurrent)} at once`,
    effortCeiling && `effort up to ${effortCeiling}`,
  ].filter(Boolean);
  return <span className="lines">{limits.join("\n") || "none"}</span>;
}

export function Keys() {
  const list = useList<IssuedKey>("/keys");
  const [isIssuing, setIssuing] = useState(false);
  const [doomed, setDoomed] = useState<IssuedKey>();
  const [edited, setEdited] = useState<IssuedKey>();
  const actionsOf = (key: IssuedKey) =>
    key.revokedAt === null && (
      <span className="row end">
        <Button look="quiet" aria-label={`Edit ${key.name}`} onPress={() => setEdited(key)}>
          Edit
        </Button>
        <Button look="quiet" aria-label={`Revoke ${key.name}`} onPress={() => setDoomed(key)}>
          Revoke
        </Button>
      </span>
    );
  return (
    <>
      <div className="spread">
        <p className="muted">Keys issued here. Those of the catalog's clients live in the environment.</p>
        <Button look="primary" icon={Plus} onPress={() => setIssuing(true)}>
          Issue a key
        </Button>
      </div>
      <Paged
        list={list}
        none={["No keys issued", "Give each client its own, with a budget and the routes that it may use."]}
      >
        {(keys) => (
          <Table
            label="Keys"
            rows={keys}
            columns={[
              { title: "Client", cell: (key) => key.name },
              { title: "Status", cell: statusOf },
              { title: "Key", cell: (key) => <code>{key.hint}</code> },
              { title: "Budgets", cell: budgetsOf },
              { title: "Routes", cell: (key) => key.routes?.join(", ") ?? "all" },
              { title: "Limits", cell: limitsOf },
              { title: "Issued (UTC)", cell: (key) => utcDate(key.createdAt) },
              { title: "Expires (UTC)", cell: (key) => utcDate(key.expiresAt) },
              figure("Actions", actionsOf),
            ]}
          />
        )}
      </Paged>
      {isIssuing && <EditKey onClose={() => setIssuing(false)} />}
      {edited && <EditKey issued={edited} onClose={() => setEdited(undefined)} />}
      {doomed && (
        <Confirm
          title={`Revoke the key of ${doomed.name}?`}
          action="Revoke"
          onConfirm={() => amend("DELETE", `/keys/${encodeURIComponent(doomed.id)}`)}
          onClose={() => setDoomed(undefined)}
        >
          Calls made with it will be refused. This cannot be undone.
        </Confirm>
      )}
    </>
  );
}
