import { Play, Square } from "lucide-react";
import { useEffect, useEffectEvent } from "react";
import { Button, onFirstClick } from "./controls.tsx";

const keys = navigator.userAgent.includes("Mac") ? "⌘ ↵" : "Ctrl ↵";

/** Runs on Ctrl+Enter or ⌘+Enter, even if the Run button has not caught up with the last keystroke. */
export function useRunKeys(onRun: () => void) {
  const onKey = useEffectEvent((event: KeyboardEvent) => {
    const isRun = event.key === "Enter" && (event.ctrlKey || event.metaKey);
    if (!isRun || document.querySelector(".overlay")) return;
    event.preventDefault();
    event.stopPropagation();
    if (!event.repeat) onRun();
  });
  useEffect(() => {
    const listener = (event: KeyboardEvent) => onKey(event);
    addEventListener("keydown", listener, true);
    return () => removeEventListener("keydown", listener, true);
  }, []);
}

export interface RunButtonProps {
  isRunning: boolean;
  canRun: boolean;
  onRun(): void;
  onStop(): void;
}

export function RunButton({ isRunning, canRun, onRun, onStop }: RunButtonProps) {
  return (
    <Button
      look="primary"
      icon={isRunning ? Square : Play}
      isDisabled={!isRunning && !canRun}
      onClick={onFirstClick(isRunning ? onStop : onRun)}
    >
      {isRunning ? "Stop" : "Run"}
      {!isRunning && <kbd aria-hidden>{keys}</kbd>}
    </Button>
  );
}
