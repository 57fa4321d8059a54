import { CircleAlert, Info, LoaderCircle, type LucideIcon, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import { messageOf } from "./format.ts";

export type Tone = "good" | "bad" | "warn" | "accent" | "neutral";

export function Badge({ tone = "neutral", children }: { tone?: Tone; children: ReactNode }) {
  return <span className={`badge ${tone}`}>{children}</span>;
}

/** One of the engine's messages, which put names in backticks. */
export function Worded({ text }: { text: string }) {
  return text
    .split(/`([^`\n]+)`/)
    .map((piece, index) => (index % 2 ? <code key={index}>{piece}</code> : piece));
}

export function Spinner() {
  return <LoaderCircle className="spinner" />;
}

export function Loading({ children }: { children: ReactNode }) {
  return (
    <div className="state" role="status">
      <Spinner />
      <p>{children}</p>
    </div>
  );
}

export function Empty({
  icon: Icon,
  title,
  children,
}: {
  icon: LucideIcon;
  title: string;
  children?: ReactNode;
}) {
  return (
    <div className="state">
      <Icon className="emblem" />
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function Failed({ title, error, children }: { title: string; error: unknown; children?: ReactNode }) {
  return (
    <div className="state" role="alert">
      <CircleAlert className="emblem bad" />
      <h2>{title}</h2>
      <p>{messageOf(error)}</p>
      {children}
    </div>
  );
}

const icons = { bad: CircleAlert, warn: TriangleAlert, neutral: Info };

interface NoticeProps {
  tone?: keyof typeof icons;
  action?: ReactNode;
  children: ReactNode;
}

export function Notice({ tone = "neutral", action, children }: NoticeProps) {
  const Icon = icons[tone];
  return (
    <div className={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <Icon />
      <div>{typeof children === "string" ? <Worded text={children} /> : children}</div>
      {action}
    </div>
  );
}
