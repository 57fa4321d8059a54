import type { ComponentProps, ReactNode } from "react";

export function Section({
  title,
  aside,
  children,
}: {
  title: string;
  aside?: ReactNode;
  children: ReactNode;
}) {
  return (
    <section className="section">
      <div className="section-head">
        <h2>{title}</h2>
        {aside}
      </div>
      {children}
    </section>
  );
}

/** Labelled figures in a row. One whose value is null is left out. */
export function Facts({ facts, large }: { facts: Record<string, ReactNode>; large?: boolean }) {
  const shown = Object.entries(facts).filter(([, value]) => value != null);
  return (
    <dl className={large ? "facts large" : "facts"}>
      {shown.map(([label, value]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** A box that scrolls, and so must take the keyboard's focus. */
export function Scroller({ className = "", ...rest }: ComponentProps<"div">) {
  // biome-ignore lint/a11y/noNoninteractiveTabindex: the arrow keys scroll it
  return <div className={`scroller ${className}`} tabIndex={0} {...rest} />;
}

export function Verbatim({ children }: { children: ReactNode }) {
  return (
    <Scroller className="verbatim">
      <pre>{children}</pre>
    </Scroller>
  );
}

export function Fold({ title, open, children }: { title: string; open?: boolean; children: ReactNode }) {
  return (
    <details className="fold" open={open}>
      <summary>{title}</summary>
      {children}
    </details>
  );
}

/** Shares of a whole, side by side. It only pictures figures that are given as text beside it. */
export function Meter({ parts }: { parts: Record<string, number> }) {
  return (
    <span className="meter" aria-hidden>
      {Object.entries(parts).map(([tone, share]) => (
        <span key={tone} className={tone} style={{ width: `${Math.min(share || 0, 1) * 100}%` }} />
      ))}
    </span>
  );
}
