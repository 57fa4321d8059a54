// Each source's rates, as one kind of rate card.

import type { Dated, GenaiModel, PiCost, PiModel, Rate, Rates } from "./sources.ts";

/** Rates by their letter in data/prices.tsv. */
type Card = Partial<Record<"i" | "o" | "r" | "w" | "l" | "c" | "m" | "s", number>>;
/** Cards by the input size above which they apply; the base card is at 0. */
type Tiers = Map<number, Card>;
/** By service tier; the ordinary one is "". */
export type Price = Map<string, Tiers>;

/** A card has one input rate and one output rate, so a media model takes those of its medium. */
export function genaiPrice(model: GenaiModel, kind: string, today: string): Price | undefined {
  const inForce = ({ constraint }: Dated) => (constraint?.start_date ?? "") <= today;
  // Prices by time of day come last and are the peak ones, which a budget must allow for.
  const rates = Array.isArray(model.prices) ? model.prices.findLast(inForce)?.prices : model.prices;
  if (!rates || "output_audio_mtok" in rates) return undefined;
  const price: Price = new Map([["", genaiTiers(rates, kind)]]);
  for (const { when, prices } of model.price_variants?.filter(inForce) ?? []) {
    if (when?.service_tier && "input_mtok" in prices) price.set(when.service_tier, genaiTiers(prices, kind));
  }
  const base = price.get("")?.get(0);
  const isWhole = kind === "chat" ? base?.i && base.o : base?.i || base?.c || base?.m;
  return isWhole ? price : undefined;
}

function genaiTiers(rates: Rates, kind: string): Tiers {
  const medium = { image: rates.input_image_mtok, transcription: rates.input_audio_mtok }[kind];
  const columns: [keyof Card, Rate | undefined, number][] = [
    ["i", medium ?? rates.input_mtok, 1],
    ["o", rates.output_image_mtok ?? rates.output_mtok, 1],
    ["r", rates.cache_read_mtok, 1],
    ["w", rates.cache_write_mtok, 1],
    ["l", rates.cache_write_1h_mtok, 1],
    ["c", rates.input_mchars, 1],
    ["m", kind === "transcription" ? rates.audio_hours : undefined, 60],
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
    for (const [start, card] of [...tiers].sort(([a], [b]) => a - b)) {
      if (start) words.push(`>${start}`);
      for (const [letter, rate] of Object.entries(card)) {
        if (letter !== "l" || !isImplied) words.push(letter + digits(rate));
      }
    }
  }
  return words.join(" ");
}
