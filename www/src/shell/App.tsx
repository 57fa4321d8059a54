import { KeyRound } from "lucide-react";
import { useEffect } from "react";
import { openConnections, useConnectionsOpen, useKeys } from "../connections/keys.ts";
import { useStorageFault } from "../storage/database.ts";
import { Button } from "../ui/controls.tsx";
import { deferred, deferredDialog } from "../ui/Deferred.tsx";
import { withRules } from "../ui/rules.ts";
import { Notice } from "../ui/states.tsx";
import { useRoute } from "./route.ts";
import { ThemeMenu } from "./ThemeMenu.tsx";

const views = [
  { path: "playground", title: "Playground", View: deferred(() => import("../playground/Playground.tsx")) },
  {
    path: "evaluate",
    title: "Evaluate",
    View: deferred(() => withRules(() => import("../evaluate/Evaluate.tsx"))),
  },
  {
    path: "operate",
    title: "Operate",
    View: deferred(() => withRules(() => import("../operate/Operate.tsx"))),
  },
] as const;

const Connections = deferredDialog(() => import("../connections/Connections.tsx"));

export function App() {
  const [path] = useRoute().path;
  const current = views.find((view) => view.path === path) ?? views[0];
  const keyCount = useKeys((keys) => Object.values(keys).filter(Boolean).length);
  const showsConnections = useConnectionsOpen();
  const storageFault = useStorageFault();
  useEffect(() => {
    document.title = `${current.title} · Fairlead`;
  }, [current]);

  return (
    <>
      <header className="masthead">
        <span className="brand">
          <img src="./favicon.svg" alt="" width={22} height={22} />
          <span>Fairlead</span>
        </span>
        <nav aria-label="Views">
          {views.map((view) => (
            <a key={view.path} href={`#/${view.path}`} aria-current={view === current ? "page" : undefined}>
              {view.title}
            </a>
          ))}
        </nav>
        <Button look="quiet" icon={KeyRound} onPress={openConnections}>
          <span className="wide-only">Connections</span>
          {keyCount > 0 && <span className="badge accent">{keyCount}</span>}
        </Button>
        <ThemeMenu />
      </header>
      <main>
        <h1 className="unseen">{current.title}</h1>
        {storageFault && <Notice tone="warn">Your work is not being saved. {storageFault}</Notice>}
        <current.View />
        {showsConnections && <Connections onClose={() => useConnectionsOpen.setState(false)} />}
      </main>
    </>
  );
}
