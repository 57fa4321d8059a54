import { Button } from "../ui/controls.tsx";
import { Notice } from "../ui/states.tsx";
import { openConnections } from "./keys.ts";

export function ScriptedNotice() {
  return (
    <Notice action={<Button onPress={openConnections}>Connect a model</Button>}>
      <b>Scripted models.</b> They play prepared replies at made-up prices, and call no provider.
    </Notice>
  );
}
