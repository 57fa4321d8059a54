import { useModels } from "../model/stored.ts";
import { Button } from "../ui/controls.tsx";
import { Notice } from "../ui/states.tsx";
import { BROWSER } from "./drivers.ts";
import { openConnections } from "./keys.ts";

/** With `onUse`, it offers a model that this browser already has. */
export function ScriptedNotice({ onUse }: { onUse?(model: string): void }) {
  const stored = useModels(({ models }) => models[0]);
  const model = stored && `${BROWSER}/${stored.name}`;
  const action =
    model && onUse ? (
      <Button onPress={() => onUse(model)}>Add {model}</Button>
    ) : (
      <Button onPress={openConnections}>Get a real model</Button>
    );
  return (
    <Notice action={action}>
      <b>Scripted models.</b> They play prepared replies at made-up prices, and call no provider.
    </Notice>
  );
}
