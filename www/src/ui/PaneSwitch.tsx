import { useState } from "react";
import { Segments } from "./controls.tsx";

/** On a narrow screen a split shows one pane at a time. The style sheet reads the choice from here. */
export function PaneSwitch({ side, main }: { side: string; main: string }) {
  const [pane, setPane] = useState("main");
  return (
    <div className="pane-switch" data-pane={pane}>
      <Segments label="Pane" value={pane} options={Object.entries({ side, main })} onChange={setPane} />
    </div>
  );
}
