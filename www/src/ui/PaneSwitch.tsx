import { Segments } from "./controls.tsx";
import { RunButton, type RunButtonProps } from "./RunButton.tsx";

export type Pane = "side" | "main";

interface PaneSwitchProps {
  titles: Record<Pane, string>;
  pane: Pane;
  /** The main pane has a Run button of its own, so this one shows only beside the other. */
  run: RunButtonProps;
  onChange(pane: Pane): void;
}

/** On a narrow screen a split shows one pane at a time. The style sheet reads the choice from here. */
export function PaneSwitch({ titles, pane, run, onChange }: PaneSwitchProps) {
  const options = (["side", "main"] as const).map((pane) => [pane, titles[pane]] as const);
  function onRun() {
    onChange("main");
    run.onRun();
  }
  return (
    <div className="pane-switch" data-pane={pane}>
      <Segments label="Pane" value={pane} options={options} onChange={onChange} />
      {pane === "side" && <RunButton {...run} onRun={onRun} />}
    </div>
  );
}
