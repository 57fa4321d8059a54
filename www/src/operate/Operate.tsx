import { QueryClientProvider } from "@tanstack/react-query";
import {
  Activity,
  Coins,
  Gauge,
  KeyRound,
  List,
  LogOut,
  RefreshCw,
  ScrollText,
  Server,
  ShieldAlert,
  Wallet,
} from "lucide-react";
import { useState } from "react";
import { readGatewayUrl, usePlaces } from "../connections/places.ts";
import { useRoute } from "../shell/route.ts";
import { Button, Field, IconButton } from "../ui/controls.tsx";
import { deferred } from "../ui/Deferred.tsx";
import { Form } from "../ui/Form.tsx";
import { Empty } from "../ui/states.tsx";
import { useAddress } from "./address.ts";
import { queries, signIn, signOut, useAdmin } from "./admin.ts";
import { Budgets } from "./budgets/Budgets.tsx";
import { Audit, Refusals } from "./Events.tsx";
import { IssuedSecret } from "./keys/IssuedSecret.tsx";
import { Keys } from "./keys/Keys.tsx";
import { StaleNotice, UpdatedAt } from "./Loaded.tsx";
import { Offerings } from "./Offerings.tsx";
import { RunDetails } from "./RunDetails.tsx";
import { Runs } from "./Runs.tsx";
import { Spend } from "./Spend.tsx";
import "../styles/operate.css";

const sections = [
  { path: "overview", title: "Overview", Icon: Activity, View: deferred(() => import("./Overview.tsx")) },
  { path: "runs", title: "Runs", Icon: List, View: Runs },
  { path: "spend", title: "Spend", Icon: Coins, View: Spend },
  { path: "budgets", title: "Budgets", Icon: Wallet, View: Budgets },
  { path: "offerings", title: "Offerings", Icon: Server, View: Offerings },
  { path: "refusals", title: "Refusals", Icon: ShieldAlert, View: Refusals },
  { path: "audit", title: "Audit", Icon: ScrollText, View: Audit },
  { path: "keys", title: "Keys", Icon: KeyRound, View: Keys },
] as const;

function SignIn() {
  const [url, setUrl] = useState(usePlaces.getState().gatewayUrl);
  const [key, setKey] = useState("");
  return (
    <div className="card stack sign-in">
      <Empty icon={Gauge} title="Operate a gateway">
        <p>See its runs, spend, refusals and audit log, and manage its keys and budgets.</p>
      </Empty>
      <Form className="stack" onSubmit={() => signIn({ url: readGatewayUrl(url), key: key.trim() })}>
        <Field label="Gateway URL" required value={url} onChange={setUrl} />
        <Field label="Admin key" type="password" required value={key} onChange={setKey} />
        <Button look="primary" type="submit">
          Sign in
        </Button>
      </Form>
      <small>
        This is the gateway's <code>FAIRLEAD_ADMIN_KEY</code>. It stays in this tab's memory.
      </small>
    </div>
  );
}

export default function Operate() {
  const { access } = useAdmin();
  const [, path] = useRoute().path;
  const { run, openRun } = useAddress();
  const current = sections.find((section) => section.path === path) ?? sections[0];
  if (!access) return <SignIn />;
  return (
    <QueryClientProvider client={queries}>
      <div className="split">
        <nav className="sections" aria-label="Gateway">
          {sections.map(({ path, title, Icon }) => (
            <a
              key={path}
              href={`#/operate/${path}`}
              aria-current={path === current.path ? "page" : undefined}
            >
              <Icon /> {title}
            </a>
          ))}
        </nav>
        <div className="pane">
          <div className="toolbar">
            <h2>{current.title}</h2>
            <small className="mono clipped">{new URL(access.url).host}</small>
            <UpdatedAt />
            <IconButton label="Refresh" icon={RefreshCw} onPress={() => queries.invalidateQueries()} />
            <IconButton label="Sign out" icon={LogOut} onPress={signOut} />
          </div>
          <div className="pane-body">
            <StaleNotice />
            <current.View />
          </div>
        </div>
      </div>
      {run && <RunDetails id={run} onClose={() => openRun("")} />}
      <IssuedSecret />
    </QueryClientProvider>
  );
}
