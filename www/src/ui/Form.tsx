import { type ReactNode, type Ref, useEffect, useImperativeHandle, useRef, useState } from "react";
import { messageOf } from "./format.ts";
import { Notice } from "./states.tsx";

export interface FormHandle {
  /** Resolves to whether it worked. */
  submit(): Promise<boolean>;
}

interface FormProps {
  ref?: Ref<FormHandle>;
  className?: string;
  children: ReactNode;
  /** What it throws is shown under the form. */
  onSubmit(): unknown;
}

/** Gives each of a form's values as the props of the control that edits it. */
export const binder =
  <Values,>(values: Values, onChange: (values: Values) => void) =>
  <Name extends keyof Values>(name: Name) => ({
    value: values[name],
    onChange: (value: Values[Name]) => onChange({ ...values, [name]: value }),
  });

export function Form({ ref, className, children, onSubmit }: FormProps) {
  const form = useRef<HTMLFormElement>(null);
  const [error, setError] = useState<string>();
  const [isBusy, setBusy] = useState(false);
  const underWay = useRef<Promise<boolean>>(undefined);
  async function attempt() {
    setBusy(true);
    setError(undefined);
    try {
      await onSubmit();
      return true;
    } catch (error) {
      setError(messageOf(error));
      return false;
    } finally {
      setBusy(false);
    }
  }
  /** Submitting again in the meantime joins the first attempt. */
  async function submit() {
    if (!form.current?.reportValidity()) return false;
    underWay.current ??= attempt().finally(() => {
      underWay.current = undefined;
    });
    return underWay.current;
  }
  useImperativeHandle(ref, () => ({ submit }));
  useEffect(() => {
    if (error) form.current?.nextElementSibling?.scrollIntoView({ block: "nearest" });
  }, [error]);
  return (
    <>
      <form
        ref={form}
        className={className}
        aria-busy={isBusy}
        onSubmit={(event) => {
          event.preventDefault();
          submit();
        }}
      >
        {children}
      </form>
      {error && <Notice tone="bad">{error}</Notice>}
    </>
  );
}
