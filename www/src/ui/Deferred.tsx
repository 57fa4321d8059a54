// Parts of the page that load when they are first shown. The server may be down just then, so a failure is
// never final: a reload would cost the user their keys.

import { type ComponentType, type ReactNode, useEffect, useState } from "react";
import { ErrorBoundary, type FallbackProps } from "react-error-boundary";
import { Button } from "./controls.tsx";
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
      <p>Check that the server is running. The page keeps trying.</p>
      <Button onPress={() => resetErrorBoundary()}>Try again</Button>
    </Failed>
  );
}

/** React's `lazy`, except that what fails to load or to start is tried again. */
export function deferred<Props extends object>(
  load: () => Promise<{ default: ComponentType<Props> }>,
  waiting: ReactNode = <Loading>Loading</Loading>,
): ComponentType<Props> {
  let loaded: Awaited<ReturnType<typeof load>> | undefined;
  async function loadOnce() {
    loaded ??= await load();
    return loaded;
  }
  function Loaded(props: Props) {
    const [known] = useState(loaded);
    const module = useSettled(loadOnce) ?? known;
    return module ? <module.default {...props} /> : waiting;
  }
  return (props) => (
    <ErrorBoundary FallbackComponent={Crashed}>
      <Loaded {...props} />
    </ErrorBoundary>
  );
}
