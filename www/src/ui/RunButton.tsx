import { Play, Square } from "lucide-react";
import { useEffect, useEffectEvent } from "react";
import { Button } from "./controls.tsx";

const keys = navigator.userAgent.includes("Mac") ? "⌘ ↵" : "Ctrl ↵";

interface RunButtonProps {
  isRunning: boolean;
  canRun: boolean;
  /** Also called for Ctrl+Enter or ⌘+Enter, when `canRun` may not have caught up with the last keystroke. */
  onRun(): void;
  onStop(): void;
}

export function RunButton({ isRunning, canRun, onRun, onStop }: RunButtonProps) {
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
  return (
    <Button
      look="primary"
      icon={isRunning ? Square : Play}
      isDisabled={!isRunning && !canRun}
      onPress={isRunning ? onStop : onRun}
    >
      {isRunning ? "Stop" : "Run"}
      {!isRunning && <kbd aria-hidden>{keys}</kbd>}
    </Button>
  );
}
