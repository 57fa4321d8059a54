// data/prices.tsv: genai-prices first, with pi-ai for the models and limits that it lacks, and LiteLLM
// for the dearer service tiers.

import { addPremiumTiers, genaiPrice, piPrice, writePrice } from "./cards.ts";
import type { GenaiModel, Matcher, Sources } from "./sources.ts";
import { type Rows, section, undated } from "./table.ts";

interface Seller {
  preset: string;
  genai?: string;
  pi: string;
  /** Presets that resell these models, at these prices unless they have their own row. */
  resellers?: string[];
  /** Which of the first source's names are this seller's. */
  names?: RegExp;
  /** A model whose rate for web searches is the seller's for all its models. */
  searchesAs?: string;
  /** What LiteLLM puts before this seller's names. Without it, the seller gets no tiers from there. */
  litellm?: string;
  /** Its tier `fast` is another name for `priority`. */
  fastIsPriority?: boolean;
}

/** A reseller comes before those that it resells, since the first row that has a name wins. */
const SELLERS: Seller[] = [
  { preset: "azure", genai: "azure", pi: "azure" },
  { preset: "vertex", genai: "google", pi: "google-vertex", names: /^claude-[a-z]|^gemini/ },
  {
    preset: "openai",
    genai: "openai",
    pi: "openai",
    resellers: ["azure"],
    searchesAs: "gpt-5",
    litellm: "",
    fastIsPriority: true,
  },
  {
    preset: "anthropic",
    genai: "anthropic",
    pi: "anthropic",
    resellers: ["azure", "vertex"],
    searchesAs: "claude-opus-4-8",
    litellm: "",
  },
  {
    preset: "gemini",
    genai: "google",
    pi: "google",
    resellers: ["vertex"],
    names: /^(?!claude)/,
    litellm: "gemini/",
  },
  { preset: "bedrock", genai: "aws", pi: "amazon-bedrock", names: /^(?!regional)\w+\./ },
  { preset: "deepseek", genai: "deepseek", pi: "deepseek" },
  { preset: "groq", genai: "groq", pi: "groq" },
  { preset: "mistral", genai: "mistral", pi: "mistral" },
  { preset: "xai", genai: "x-ai", pi: "xai", names: /^grok/ },
  { preset: "together", genai: "together", pi: "together" },
  { preset: "fireworks", genai: "fireworks", pi: "fireworks" },
  { preset: "cerebras", genai: "cerebras", pi: "cerebras" },
  { preset: "cloudflare", genai: "cloudflare", pi: "cloudflare-workers-ai", names: /^@/ },
  { preset: "moonshot", pi: "moonshotai" },
  { preset: "minimax", pi: "minimax" },
  { preset: "baseten", pi: "baseten" },
  // Its replies state their own cost, so the models that it lists today are enough.
  { preset: "openrouter", pi: "openrouter" },
];

/** By the first pattern that fits; else `chat`. An empty kind serves any. */
const KINDS: [RegExp, string][] = [
  [/rerank/, "rerank"],
  [/embed|\/bge-|\/e5-|-e5-|m2-bert/i, "embedding"],
  [/(^|-)tts|orpheus/, "speech"],
  [/whisper|transcribe|voxtral-mini-(26|latest)/, "transcription"],
  [/^(chat)?gpt-image/, "image"],
  [/-image|nano-banana/, ""],
];

/** Sockets, fine-tuning prefixes and completion-only models, which no route here can call. */
const UNREACHABLE =
  /realtime|-live|-sonic|native-audio|^ft:|\.ft-|^(text-)?(ada|babbage|curie|davinci)|turbo-instruct/;

/** Most of their cost is video, or a fee for each call that the sources lack. */
const PARTLY_PRICED = /gemini-omni|-search-(preview|api)/;

/** Only whole names are taken. A prefix or a substring would also match models that come later. */
function namesOf({ id, match }: GenaiModel): string[] {
  const leaves = (matcher: Matcher): Matcher[] => matcher.or?.flatMap(leaves) ?? [matcher];
  return leaves(match).flatMap(({ equals, starts_with, ends_with, contains, regex }) => {
    const part = starts_with ?? ends_with ?? contains;
    const fitsId = part ? id.includes(part) : regex && new RegExp(regex).test(id);
    return equals ?? [...(fitsId ? [id] : []), ...(starts_with?.match(/^.*\w$/) ?? [])];
  });
}

function rowsOf(seller: Seller, sources: Sources, today: string): Rows {
  const first = new Map<string, GenaiModel>();
  for (const model of seller.genai ? sources.genai(seller.genai) : []) {
    for (const name of namesOf(model)) {
      if (!first.has(name) && (seller.names?.test(name) ?? true)) first.set(name, model);
    }
  }
  const chatModels = sources.pi(seller.pi).filter(({ type }) => type === "chat");
  const second = new Map(chatModels.map((model) => [model.id, model]));

  const searcher = first.get(seller.searchesAs ?? "");
  const searchRate = searcher && genaiPrice(searcher, "chat", today)?.get("")?.get(0)?.search;

  const rows: Rows = new Map();
  for (const name of new Set([...first.keys(), ...second.keys()])) {
    const genai = first.get(name) ?? first.get(undated(name));
    const pi = second.get(name) ?? second.get(undated(name));
    const kind = KINDS.find(([pattern]) => pattern.test(name))?.[1] ?? "chat";
    const prices = [genai && genaiPrice(genai, kind, today), pi && piPrice(pi)];
    // An alias moves to newer models, which the second source hears of sooner.
    const price = (name.endsWith("latest") ? prices.reverse() : prices).find(Boolean);
    if (!price || UNREACHABLE.test(name) || PARTLY_PRICED.test(name) || /\s/.test(name)) continue;

    const base = price.get("")?.get(0);
    if (name.includes("-audio") && !base?.["audioTokens.input"]) continue;
    if (base && searchRate && kind === "chat") base.search ??= searchRate;
    const premiums = seller.litellm === undefined ? undefined : sources.litellm(seller.litellm + name);
    if (premiums) addPremiumTiers(price, premiums);
    const priority = price.get("priority");
    if (priority && seller.fastIsPriority) price.set("fast", priority);

    const context = genai?.context_window ?? pi?.contextWindow;
    // A limit that leaves little room for input would be refused if it were sent.
    const output = pi?.maxTokens && pi.maxTokens <= (context ?? 0) / 2 ? pi.maxTokens : undefined;
    const isBlind = pi && !pi.input.includes("image") && !/voxtral|audio|omni/.test(name);
    rows.set(name, [kind, context, output, isBlind ? "text" : "", writePrice(price)].join("\t"));
  }
  return rows;
}

export function priceTable(sources: Sources, today: string): string {
  const all = SELLERS.map((seller) => ({ ...seller, rows: rowsOf(seller, sources, today) }));
  const baseRates = (row?: string) =>
    row
      ?.split("\t")
      .at(-1)
      ?.match(/^\{"input":[^,]+,"output":[^,}]+/)?.[0];
  for (const maker of all) {
    for (const reseller of all.filter(({ preset }) => maker.resellers?.includes(preset))) {
      // At equal base rates the maker's row is the fuller one: it has the tiers.
      for (const [name, row] of maker.rows) {
        if (baseRates(row) === baseRates(reseller.rows.get(name))) reseller.rows.delete(name);
      }
    }
  }
  return all.map(({ preset, resellers = [], rows }) => section([preset, ...resellers], rows)).join("");
}

/** OpenAI's priced chat models. */
export function gptNames(sources: Sources, today: string): string[] {
  const rows = SELLERS.filter(({ preset }) => preset === "openai").flatMap((seller) => [
    ...rowsOf(seller, sources, today),
  ]);
  return rows.filter(([, columns]) => columns.startsWith("chat\t")).map(([name]) => name);
}
