import type { Message } from "fairlead";

const NONE = "–";
type Amount = number | null | undefined;

const format = (options: Intl.NumberFormatOptions) => new Intl.NumberFormat("en-US", options).format;
const dollars = format({ style: "currency", currency: "USD" });
const smallDollars = format({ style: "currency", currency: "USD", maximumSignificantDigits: 3 });
const whole = format({ maximumFractionDigits: 0 });
const threeDigits = format({ maximumSignificantDigits: 3 });
const share = format({ style: "percent", maximumFractionDigits: 1 });
const moment = new Intl.DateTimeFormat("en-US", {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
});
const calendar = new Intl.DateTimeFormat("en-US", { dateStyle: "medium", timeZone: "UTC" });

export const usd = (amount: Amount) =>
  amount == null ? NONE : amount > 0 && amount < 0.1 ? smallDollars(amount) : dollars(amount);

/** A total from which unpriced calls may be missing. */
export const spend = (amount: Amount, isIncomplete: boolean) =>
  isIncomplete ? (amount ? `≥ ${usd(amount)}` : "no price") : usd(amount);

export const count = (amount: Amount) => (amount == null ? NONE : whole(amount));

export const decimal = (amount: Amount) => (amount == null ? NONE : threeDigits(amount));

/** Only all is 100%, and only none is 0%. */
export const percent = (rate: Amount) =>
  rate == null ? NONE : share(rate > 0 && rate < 1 ? Math.min(Math.max(rate, 0.001), 0.999) : rate);

export const duration = (ms: Amount) =>
  ms == null ? NONE : ms < 1000 ? `${whole(ms)} ms` : `${threeDigits(ms / 1000)} s`;

export const time = (ms: Amount) => (ms == null ? NONE : moment.format(ms));

export const utcDate = (ms: Amount) => (ms == null ? NONE : calendar.format(ms));

export const plural = (amount: number, noun: string, nouns = `${noun}s`) =>
  `${whole(amount)} ${amount === 1 ? noun : nouns}`;

export const words = (name: string) => name.replaceAll("_", " ");

export const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));

/** The value of a number field, which may be left empty. */
export const numberOf = (text: string) => (text === "" ? undefined : Number(text));

export function textOf({ content }: Message): string {
  if (typeof content === "string") return content;
  return content.map((part) => (part.type === "text" ? part.text : `[${part.type}]`)).join("\n");
}
