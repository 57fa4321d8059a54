import { type PlotOptions, plot } from "@observablehq/plot";
import { useEffect, useRef } from "react";

interface ChartProps {
  title: string;
  /** Memoise it: the chart is drawn again whenever it changes. */
  options: PlotOptions;
}

export function Chart({ title, options }: ChartProps) {
  const frame = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const element = frame.current;
    if (!element) return;
    const observer = new ResizeObserver(() => {
      const style = { font: "inherit", fontSize: "11px", overflow: "visible" };
      element.firstElementChild?.replaceChildren(plot({ width: element.clientWidth, style, ...options }));
    });
    observer.observe(element);
    return () => observer.disconnect();
  }, [options]);
  return (
    <figure className="card chart">
      <figcaption>{title}</figcaption>
      <div ref={frame} role="img" aria-label={title} style={{ height: options.height }}>
        <div aria-hidden />
      </div>
    </figure>
  );
}
