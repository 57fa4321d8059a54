import type { IssuedKey } from "fairlead";
import { Plus } from "lucide-react";
import { useState } from "react";
import { Confirm } from "../ui/Confirm.tsx";
import { Button } from "../ui/controls.tsx";
import { count, utcDate } from "../ui/format.ts";
import { Badge, Worded } from "../ui/states.tsx";
import { figure, Table } from "../ui/Table.tsx";
import { amend, useList } from "./admin.ts";
import { IssueKey } from "./IssueKey.tsx";
import { Paged } from "./Loaded.tsx";

function statusOf({ revokedAt, expiresAt, problem }: IssuedKey) {
  if (revokedAt !== null) return <Badge>revoked</Badge>;
  if (expiresAt !== null && expiresAt <= Date.now()) return <Badge>expired</Badge>;
  if (!problem) return <Badge tone="good">active</Badge>;
  return (
    <span className="prose">
      <Badge tone="bad">refused</Badge> <Worded text={problem} />
    </span>
  );
}

export function Keys() {
  const list = useList<IssuedKey>("/keys");
  const [isIssuing, setIssuing] = useState(false);
  const [doomed, setDoomed] = useState<IssuedKey>();
  const revoker = (key: IssuedKey) =>
    key.revokedAt === null && (
      <Button look="quiet" aria-label={`Revoke ${key.name}`} onPress={() => setDoomed(key)}>
        Revoke
      </Button>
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
              { title: "Budget", cell: (key) => key.budget ?? "none" },
              { title: "Routes", cell: (key) => key.routes?.join(", ") ?? "all" },
              { title: "Effort", cell: (key) => key.effortCeiling ?? "any" },
              figure<IssuedKey>("A minute", (key) => count(key.requestsPerMinute)),
              { title: "Issued (UTC)", cell: (key) => utcDate(key.createdAt) },
              { title: "Expires (UTC)", cell: (key) => utcDate(key.expiresAt) },
              figure("Action", revoker),
            ]}
          />
        )}
      </Paged>
      {isIssuing && <IssueKey onClose={() => setIssuing(false)} />}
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
