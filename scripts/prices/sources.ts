// The open tables that data/ is made from, fetched through cargo, npm and pip.

import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

const GENAI_PRICES = "0.2.1";
const PI_AI = "@earendil-works/pi-ai@1.11.0";
const LITELLM = "litellm==1.115.1";
const AI_SDK = { anthropic: "4.0.129", openai: "4.0.145", google: "4.0.137" };

export type Rate = number | { base: number; tiers: { start: number; price: number }[] };
export type Rates = Record<string, Rate>;
export type Matcher = { or?: Matcher[] } & Partial<
  Record<"equals" | "starts_with" | "ends_with" | "contains" | "regex", string>
>;

export interface Dated {
  prices: Rates;
  constraint?: { start_date?: string; start_time?: string; end_time?: string };
  when?: { service_tier?: string };
}

export interface GenaiModel {
  id: string;
  match: Matcher;
  prices: Rates | Dated[];
  price_variants?: Dated[];
  context_window?: number;
}

export type PiCost = Record<"input" | "output" | "cacheRead" | "cacheWrite", number>;

export interface PiModel {
  id: string;
  type: string;
  input: string[];
  cost: PiCost & { tiers?: (PiCost & { inputTokensAbove: number })[] };
  contextWindow?: number;
  maxTokens?: number;
}

/** Rates per token, under keys such as `input_cost_per_token_priority`, and Anthropic's multipliers. */
export type LiteLlmModel = Record<`${"input" | "output"}_cost_per_token${string}`, number | undefined> & {
  provider_specific_entry?: { fast?: number };
};

export interface Sources {
  litellm(name: string): LiteLlmModel | undefined;
  genai(provider: string): GenaiModel[];
  pi(provider: string): PiModel[];
  /** The TypeScript source of an AI SDK provider's model catalog. */
  sdkCatalog(provider: keyof typeof AI_SDK): string;
}

export function fetchSources(scratch: string): Sources {
  const run = (command: string, ...args: string[]) =>
    execFileSync(command, args, { cwd: scratch, encoding: "utf8", maxBuffer: 1 << 26 });
  const read = (...path: string[]) => readFileSync(join(...path), "utf8");
  const unpack = (spec: string) => {
    const tarball = run("npm", "pack", "--silent", spec).trim();
    const folder = join(scratch, `${tarball}.d`);
    mkdirSync(folder);
    run("tar", "-xzf", tarball, "-C", folder);
    return join(folder, "package");
  };

  const manifest = `[package]\nname = "sources"\nedition = "2024"\n[lib]\npath = "none.rs"\n[dependencies]\n`;
  writeFileSync(join(scratch, "Cargo.toml"), `${manifest}genai-prices = "=${GENAI_PRICES}"\n`);
  const crates: { name: string; manifest_path: string }[] = JSON.parse(
    run("cargo", "metadata", "--quiet", "--format-version", "1"),
  ).packages;
  const crate = crates.find(({ name }) => name === "genai-prices") ?? missing("the crate genai-prices");
  const providers: { id: string; models: GenaiModel[] }[] = JSON.parse(
    read(dirname(crate.manifest_path), "data/prices.json"),
  );
  const pi = unpack(PI_AI);

  run("python3", "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary", ":all:", LITELLM);
  const wheel = readdirSync(scratch).find((name) => name.endsWith(".whl")) ?? missing("LiteLLM's wheel");
  const litellm = JSON.parse(
    run("unzip", "-p", wheel, "litellm/model_prices_and_context_window_backup.json"),
  );

  return {
    litellm: (name) => litellm[name],
    genai: (provider) => providers.find(({ id }) => id === provider)?.models ?? missing(provider),
    pi(provider) {
      const byApi: Record<string, Record<string, PiModel>> = JSON.parse(
        read(pi, `dist/providers/data/${provider}.json`),
      );
      return Object.values(byApi).flatMap((models) => Object.values(models));
    },
    sdkCatalog: (provider) =>
      read(unpack(`@ai-sdk/${provider}@${AI_SDK[provider]}`), `src/${provider}-model-catalog.ts`),
  };
}

function missing(what: string): never {
  throw new Error(`the sources no longer have ${what}`);
}
