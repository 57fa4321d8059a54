// Each source's rates, as one kind of rate card.

import type { Dated, GenaiModel, LiteLlmModel, PiCost, PiModel, Rate, Rates } from "./sources.ts";

type TokenRate = "input" | "output" | "cacheRead";
/** A rate's path in a catalog's `price`. */
type RateName =
  | TokenRate
  | `${"audioTokens" | "imageTokens"}.${TokenRate}`
  | "cacheWrite"
  | "longCacheWrite"
  | "characters"
  | "minute"
  | "search";
type Card = Partial<Record<RateName, number>> & { peakHours?: number[][] };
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
    .map(({ constraint }) => [hour(constraint?.start_time), hour(constraint?.end_time)]);
  if (peakHours.length > 0) {
    price.get("")?.set(0, { ...price.get("")?.get(0), peakHours });
    price.set("off_peak", genaiTiers(dated[offPeak]?.prices ?? rates, kind));
  }
  for (const { when, prices } of model.price_variants?.filter(inForce) ?? []) {
    if (when?.service_tier && "input_mtok" in prices) price.set(when.service_tier, genaiTiers(prices, kind));
  }
  const base = price.get("")?.get(0);
  const isWhole =
    kind === "chat" ? base?.input && base.output : base?.input || base?.characters || base?.minute;
  return isWhole ? price : undefined;
}

function genaiTiers(rates: Rates, kind: string): Tiers {
  // Only text is sent to be embedded, and a budget would have to allow for the other media.
  const media = kind === "embedding" ? {} : rates;
  const columns: [RateName, Rate | undefined, number][] = [
    ["input", rates.input_mtok, 1],
    ["output", rates.output_mtok, 1],
    ["cacheRead", rates.cache_read_mtok, 1],
    ["cacheWrite", rates.cache_write_mtok, 1],
    ["longCacheWrite", rates.cache_write_1h_mtok, 1],
    ["audioTokens.input", media.input_audio_mtok, 1],
    ["audioTokens.cacheRead", media.cache_audio_read_mtok, 1],
    ["audioTokens.output", media.output_audio_mtok, 1],
    ["imageTokens.input", media.input_image_mtok, 1],
    ["imageTokens.cacheRead", media.cache_image_read_mtok, 1],
    ["imageTokens.output", media.output_image_mtok, 1],
    ["characters", rates.input_mchars, 1],
    ["minute", rates.input_audio_hours, 60],
    ["search", rates.web_searches_kcount, 1000],
  ];
  const tiers: Tiers = new Map();
  for (const [name, rate, per] of columns) {
    if (rate === undefined) continue;
    const { base, tiers: higher } = typeof rate === "number" ? { base: rate, tiers: [] } : rate;
    for (const { start, price } of [{ start: 0, price: base }, ...higher]) {
      tiers.set(start, { ...tiers.get(start), [name]: price / per });
    }
  }
  return tiers;
}

/** This source writes 0 for a rate that it does not know. */
export function piPrice({ cost }: PiModel): Price | undefined {
  if (cost.input <= 0 || cost.output <= 0) return undefined;
  const card = ({ input, output, cacheRead, cacheWrite }: PiCost): Card => ({
    input,
    output,
    ...(cacheRead > 0 && { cacheRead }),
    ...(cacheWrite > 0 && { cacheWrite }),
  });
  const higher = (cost.tiers ?? []).map((tier) => [tier.inputTokensAbove, card(tier)] as const);
  return new Map([["", new Map([[0, card(cost)], ...higher])]]);
}

/** Adds the dearer service tiers that `price` lacks, each as a multiple of its ordinary token rates. */
export function addPremiumTiers(price: Price, model: LiteLlmModel): void {
  const ratio = (side: "input" | "output", tier: string) =>
    (model[`${side}_cost_per_token_${tier}`] ?? Number.NaN) / (model[`${side}_cost_per_token`] ?? Number.NaN);
  const multiples = {
    priority: Math.max(ratio("input", "priority"), ratio("output", "priority")),
    ultrafast: Math.max(ratio("input", "ultrafast"), ratio("output", "ultrafast")),
    fast: model.provider_specific_entry?.fast ?? Number.NaN,
  };
  for (const [tier, multiple] of Object.entries(multiples)) {
    if (price.has(tier) || !Number.isFinite(multiple) || multiple <= 1) continue;
    const scaled = ({ search: _search, peakHours: _peakHours, ...rates }: Card): Card =>
      Object.fromEntries(
        Object.entries(rates).map(([name, rate]) => [name, Number((rate * multiple).toPrecision(6))]),
      );
    price.set(tier, new Map([...(price.get("") ?? [])].map(([start, card]) => [start, scaled(card)])));
  }
}

/** As JSON, in the keys of a catalog's `price`. */
export function writePrice(price: Price): string {
  const cards = [...price.values()].flatMap((tiers) => [...tiers.values()]);
  // The default for hour-long writes is left out. Other writes keep their rate, which shows they are billed.
  const isImplied = cards.every(
    ({ input = 0, longCacheWrite }) =>
      longCacheWrite === undefined || rounded(longCacheWrite) === rounded(input * 2),
  );
  const writeTiers = (tiers: Tiers) => {
    const [base, ...higher] = [...tiers]
      .sort(([a], [b]) => a - b)
      .map(([start, card]) => ({
        ...(start > 0 && { aboveInputTokens: start }),
        ...writeCard(card, isImplied),
      }));
    return { ...base, ...(higher.length > 0 && { tiers: higher }) };
  };
  const { "": ordinary, ...serviceTiers } = Object.fromEntries(
    [...price].map(([service, tiers]) => [service, writeTiers(tiers)]),
  );
  return JSON.stringify({ ...ordinary, ...(price.size > 1 && { serviceTiers }) });
}

const rounded = (rate: number) => Number(rate.toFixed(10));

function writeCard({ peakHours, ...rates }: Card, omitsLongWrites: boolean): object {
  const written: Record<string, number | object> = {};
  for (const [path, rate] of Object.entries(rates)) {
    if (path === "longCacheWrite" && omitsLongWrites) continue;
    const [key = path, inner] = path.split(".");
    written[key] = inner ? { ...(written[key] as object), [inner]: rounded(rate) } : rounded(rate);
  }
  return { ...written, peakHours };
}
