import { type ReactNode, useState } from "react";
import { messageOf } from "./format.ts";
import { Notice } from "./states.tsx";

interface FormProps {
  className?: string;
  children: ReactNode;
  /** What it throws is shown under the form. */
  onSubmit(): unknown;
}

export function Form({ className, children, onSubmit }: FormProps) {
  const [error, setError] = useState<string>();
  const [isBusy, setBusy] = useState(false);
  async function submit() {
    setBusy(true);
    setError(undefined);
    try {
      await onSubmit();
    } catch (error) {
      setError(messageOf(error));
    }
    setBusy(false);
  }
  return (
    <>
      <form
        className={className}
        aria-busy={isBusy}
        onSubmit={(event) => {
          event.preventDefault();
          if (!isBusy) submit();
        }}
      >
        {children}
      </form>
      {error && <Notice tone="bad">{error}</Notice>}
    </>
  );
}
