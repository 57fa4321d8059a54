import { useEffect, useState } from "react";

/**
 * What `compute` last gave, once it has stopped changing for `delayMs`. Memoise `compute`. If it fails, the
 * nearest error boundary shows why.
 */
export function useSettled<Value>(compute: () => Promise<Value>, delayMs = 0): Value | undefined {
  const [value, setValue] = useState<Value>();
  useEffect(() => {
    let isCurrent = true;
    const timer = setTimeout(async () => {
      try {
        const computed = await compute();
        if (isCurrent) setValue(computed);
      } catch (error) {
        if (!isCurrent) return;
        setValue(() => {
          throw error;
        });
      }
    }, delayMs);
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [compute, delayMs]);
  return value;
}
