// Each source's rates, as one kind of rate card.

import type { Dated, GenaiModel, PiCost, PiModel, Rate, Rates } from "./sources.ts";

/** Rates by their letters in data/prices.tsv. */
type Letters = `${"" | "a" | "p"}${"i" | "o" | "r"}` | "w" | "l" | "c" | "m" | "s";
type Card = Partial<Record<Letters, number>> & { peakHours?: string[] };
/** Cards by the input size above which they apply; the base card is at 0. */
type Tiers = Map<number, Card>;
/** By service tier; the ordinary one is "". */
export type Price = Map<string, Tiers>;

const hour = (time = "") => Number(time.slice(0, 2)) + Number(time.slice(3, 5)) / 60;

export function genaiPrice(model: GenaiModel, kind: string, today: string): Price | undefined {
  const inForce = ({ constraint }: Dated) => (constraint?.start_date ?? "") <= today;
  const dated: Dated[] = Array.isArray(model.prices)
    ? model.prices.filter(inForce)
    : [{ prices: model.prices }];
  // Prices by time of day come last and are the peak ones, which a budget must allow for.
  const rates = dated.at(-1)?.prices;
  if (!rates || "output_video_mtok" in rates) return undefined;
  const price: Price = new Map([["", genaiTiers(rates, kind)]]);
  const offPeak = dated.findLastIndex(({ constraint }) => !constraint?.start_time);
  const peakHours = dated
    .slice(offPeak + 1)
    .map(({ constraint }) => `${hour(constraint?.start_time)}-${hour(constraint?.end_time)}`);
  if (peakHours.length > 0) {
    price.get("")?.set(0, { ...price.get("")?.get(0), peakHours });
    price.set("off_peak", genaiTiers(dated[offPeak]?.prices ?? rates, kind));
  }
  for (const { when, prices } of model.price_variants?.filter(inForce) ?? []) {
    if (when?.service_tier && "input_mtok" in prices) price.set(when.service_tier, genaiTiers(prices, kind));
  }
  const base = price.get("")?.get(0);
  const isWhole = kind === "chat" ? base?.i && base.o : base?.i || base?.c || base?.m;
  return isWhole ? price : undefined;
}

function genaiTiers(rates: Rates, kind: string): Tiers {
  // Only text is sent to be embedded, and a budget would have to allow for the other media.
  const media = kind === "embedding" ? {} : rates;
  const columns: [Letters, Rate | undefined, number][] = [
    ["i", rates.input_mtok, 1],
    ["o", rates.output_mtok, 1],
    ["r", rates.cache_read_mtok, 1],
    ["w", rates.cache_write_mtok, 1],
    ["l", rates.cache_write_1h_mtok, 1],
    ["ai", media.input_audio_mtok, 1],
    ["ar", media.cache_audio_read_mtok, 1],
    ["ao", media.output_audio_mtok, 1],
    ["pi", media.input_image_mtok, 1],
    ["pr", media.cache_image_read_mtok, 1],
    ["po", media.output_image_mtok, 1],
    ["c", rates.input_mchars, 1],
    ["m", rates.input_audio_hours, 60],
    ["s", rates.web_searches_kcount, 1000],
  ];
  const tiers: Tiers = new Map();
  for (const [letter, rate, per] of columns) {
    if (rate === undefined) continue;
    const { base, tiers: higher } = typeof rate === "number" ? { base: rate, tiers: [] } : rate;
    for (const { start, price } of [{ start: 0, price: base }, ...higher]) {
      tiers.set(start, { ...tiers.get(start), [letter]: price / per });
    }
  }
  return tiers;
}

/** This source writes 0 for a rate that it does not know. */
export function piPrice({ cost }: PiModel): Price | undefined {
  if (cost.input <= 0 || cost.output <= 0) return undefined;
  const card = ({ input, output, cacheRead, cacheWrite }: PiCost): Card => ({
    i: input,
    o: output,
    ...(cacheRead > 0 && { r: cacheRead }),
    ...(cacheWrite > 0 && { w: cacheWrite }),
  });
  const higher = (cost.tiers ?? []).map((tier) => [tier.inputTokensAbove, card(tier)] as const);
  return new Map([["", new Map([[0, card(cost)], ...higher])]]);
}

export function writePrice(price: Price): string {
  const digits = (rate: number) =>
    rate
      .toFixed(10)
      .replace(/\.?0+$/, "")
      .replace(/^0\./, ".");
  const cards = [...price.values()].flatMap((tiers) => [...tiers.values()]);
  // The default for hour-long writes is left out. Other writes keep their rate, which shows they are billed.
  const isImplied = cards.every(({ i = 0, l }) => l === undefined || digits(l) === digits(i * 2));
  const words: string[] = [];
  for (const [service, tiers] of price) {
    if (service) words.push(`@${service}`);
    for (const [start, { peakHours = [], ...card }] of [...tiers].sort(([a], [b]) => a - b)) {
      if (start) words.push(`>${start}`);
      for (const [letter, rate] of Object.entries(card)) {
        if (letter !== "l" || !isImplied) words.push(letter + digits(rate));
      }
      words.push(...peakHours.map((span) => `h${span}`));
    }
  }
  return words.join(" ");
}
