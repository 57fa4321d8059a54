import { KeyRound } from "lucide-react";
import { lazy, Suspense, useEffect } from "react";
import { ErrorBoundary, type FallbackProps } from "react-error-boundary";
import { openConnections, useConnectionsOpen, useKeys } from "../connections/keys.ts";
import { useStorageFault } from "../storage.ts";
import { Button } from "../ui/controls.tsx";
import { Failed, Loading, Notice } from "../ui/states.tsx";
import { useRoute } from "./route.ts";
import { ThemeMenu } from "./ThemeMenu.tsx";

const views = [
  { path: "playground", title: "Playground", View: lazy(() => import("../playground/Playground.tsx")) },
  { path: "evaluate", title: "Evaluate", View: lazy(() => import("../evaluate/Evaluate.tsx")) },
  { path: "operate", title: "Operate", View: lazy(() => import("../operate/Operate.tsx")) },
] as const;

const Connections = lazy(() => import("../connections/Connections.tsx"));

function Crashed({ error }: FallbackProps) {
  return (
    <Failed title="This part of the page could not start" error={error}>
      <Button onPress={() => location.reload()}>Reload</Button>
    </Failed>
  );
}

export function App() {
  const [path] = useRoute();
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
        <ErrorBoundary key={current.path} FallbackComponent={Crashed}>
          <Suspense fallback={<Loading>Opening {current.title}</Loading>}>
            <current.View />
          </Suspense>
          <Suspense>{showsConnections && <Connections />}</Suspense>
        </ErrorBoundary>
      </main>
    </>
  );
}
