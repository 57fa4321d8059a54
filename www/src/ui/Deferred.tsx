// Parts of the page that load when they are first shown. The server may be down just then, so a failure is
// never final.

import { type ComponentType, type ReactNode, useEffect, useState } from "react";
import { ErrorBoundary, type FallbackProps } from "react-error-boundary";
import { Button } from "./controls.tsx";
import { Modal } from "./Modal.tsx";
import { onDemand } from "./on-demand.ts";
import { useSettled } from "./settled.ts";
import { Failed, Loading } from "./states.tsx";

const RETRY_MS = 5000;

function Crashed({ error, resetErrorBoundary }: FallbackProps) {
  useEffect(() => {
    const timer = setTimeout(resetErrorBoundary, RETRY_MS);
    return () => clearTimeout(timer);
  }, [resetErrorBoundary]);
  return (
    <Failed title="This part of the page could not start" error={error}>
      <p>Check that the server is running. The page keeps trying, but needs a reload after an upgrade.</p>
      <Button onPress={() => resetErrorBoundary()}>Try again</Button>
    </Failed>
  );
}

type Load<Props> = () => Promise<{ default: ComponentType<Props> }>;

/** React's `lazy`, except that it does not remember a failure. */
function lazy<Props extends object>(load: Load<Props>, waiting: ReactNode): ComponentType<Props> {
  const loadModule = onDemand(load);
  let loaded: Awaited<ReturnType<typeof load>> | undefined;
  async function loadOnce() {
    loaded = await loadModule();
    return loaded;
  }
  return function Loaded(props: Props) {
    const [known] = useState(loaded);
    const module = useSettled(loadOnce) ?? known;
    return module ? <module.default {...props} /> : waiting;
  };
}

export function deferred<Props extends object>(load: Load<Props>): ComponentType<Props> {
  const Loaded = lazy(load, <Loading>Loading</Loading>);
  return (props) => (
    <ErrorBoundary FallbackComponent={Crashed}>
      <Loaded {...props} />
    </ErrorBoundary>
  );
}

/** Its failure is a dialog too, so that the page under it stays whole and the user can give up. */
export function deferredDialog<Props extends { onClose(): void }>(load: Load<Props>): ComponentType<Props> {
  const Loaded = lazy(load, null);
  return (props) => (
    <ErrorBoundary
      fallbackRender={(failure) => (
        <Modal shape="small" title="That could not be opened" onClose={props.onClose}>
          <Crashed {...failure} />
        </Modal>
      )}
    >
      <Loaded {...props} />
    </ErrorBoundary>
  );
}
