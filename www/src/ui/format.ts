import type { Message, Part, ToolCall } from "fairlead";

export const NONE = "–";
export type Amount = number | null | undefined;

const format = (options: Intl.NumberFormatOptions) => new Intl.NumberFormat("en-US", options).format;
const dollars = format({ style: "currency", currency: "USD" });
const smallDollars = format({ style: "currency", currency: "USD", maximumSignificantDigits: 3 });
const whole = format({ maximumFractionDigits: 0 });
const threeDigits = format({ maximumSignificantDigits: 3 });
const clock = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" } as const;
const moment = { ...clock, month: "short", day: "numeric", timeZoneName: "short" } as const;
const localMoment = new Intl.DateTimeFormat("en-US", moment);
const utcMoment = new Intl.DateTimeFormat("en-US", { ...moment, timeZone: "UTC" });
const calendar = new Intl.DateTimeFormat("en-US", { dateStyle: "medium", timeZone: "UTC" });

export const usd = (amount: Amount) =>
  amount == null ? NONE : amount > 0 && amount < 0.1 ? smallDollars(amount) : dollars(amount);

/** A total from which unpriced calls may be missing. */
export const spend = (amount: Amount, isIncomplete: boolean, show = usd) =>
  isIncomplete ? (amount ? `≥ ${show(amount)}` : "no price") : show(amount);

export const count = (amount: Amount) => (amount == null ? NONE : whole(amount));

export const decimal = (amount: Amount) => (amount == null ? NONE : threeDigits(amount));

export const duration = (ms: Amount) =>
  ms == null ? NONE : ms < 1000 ? `${whole(ms)} ms` : `${threeDigits(ms / 1000)} s`;

/** A duration that was read from a histogram. */
export const roughDuration = (ms: Amount) => (ms == null ? NONE : `≈ ${duration(Number(ms.toPrecision(1)))}`);

export const megabytes = (bytes: number) => `${whole(bytes / 1e6)} MB`;

export const localTime = (ms: number) => localMoment.format(ms);

/** A gateway's days, periods and filters are in UTC, so its times are shown that way too. */
export const utcTime = (ms: Amount) => (ms == null ? NONE : utcMoment.format(ms));

export const utcDate = (ms: Amount) => (ms == null ? NONE : calendar.format(ms));

export const plural = (amount: number, noun: string, nouns = `${noun}s`) =>
  `${whole(amount)} ${amount === 1 ? noun : nouns}`;

export const words = (name: string) => name.replaceAll("_", " ");

export const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));

/** The value of a number field, which may be left empty. */
export const numberOf = (text: string) => (text === "" ? undefined : Number(text));

export const textOfNumber = (amount: Amount) => String(amount ?? "");

export const describeCall = (call: ToolCall) => `${call.name}(${JSON.stringify(call.arguments)})`;

function textOfPart(part: Part): string {
  switch (part.type) {
    case "text":
      return part.text;
    case "tool_call":
      return `[tool call] ${describeCall(part)}`;
    case "tool_result":
      return `[tool ${part.isError ? "error" : "result"}] ${textOf(part)}`;
    default:
      return `[${words(part.type)}]`;
  }
}

export function textOf({ content }: Pick<Message, "content">): string {
  return typeof content === "string" ? content : content.map(textOfPart).join("\n");
}
