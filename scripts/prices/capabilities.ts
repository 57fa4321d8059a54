// data/capabilities.tsv: what each model takes, in the catalog's own keys.

import { stripTypeScriptTypes } from "node:module";
import type { Sources } from "./sources.ts";
import { type Rows, section, undated } from "./table.ts";

/** Stands for every vendor that has no preset, such as a proxy. */
const OTHERS = "*";

interface Claude {
  maxOutputTokens: number;
  nativeStructuredOutput: boolean;
  thinking: false | { modes: string[]; canBeDisabled: false | string };
  reasoningEfforts?: string[];
  sampling: unknown;
  forcedToolUse: boolean;
  midConversationSystemMessages: unknown;
}

function claude(model: Claude, name: string) {
  if (!model.thinking || name.startsWith("claude-3")) return undefined;
  const { modes, canBeDisabled } = model.thinking;
  const types = modes.map((mode) => (mode === "budget" ? "enabled" : mode.replace("-", "_")));
  return {
    maxOutputTokens: model.maxOutputTokens,
    efforts: model.reasoningEfforts ?? [],
    // Prefill ended with 4.6, the first generation with adaptive thinking.
    supportsPrefill: !modes.includes("adaptive"),
    mimeTypes: ["image/jpeg", "image/png", "image/gif", "image/webp", "application/pdf", "text/*"],
    supportsStructuredOutput: model.nativeStructuredOutput,
    supportsSampling: model.sampling !== false,
    supportsForcedTools: model.forcedToolUse,
    supportsSystemTurns: model.midConversationSystemMessages === true,
    thinkingSwitchable: canBeDisabled !== false,
    thinkingTypes: canBeDisabled ? [...types, "disabled"] : types,
  };
}

interface Gpt {
  endpoints: string[];
  reasoningEfforts?: string[];
  temperature: unknown;
  chatFunctionToolsWithReasoning: boolean;
  objectGeneration?: boolean;
  audioUnderstanding?: boolean;
}

function gpt(model: Gpt, name: string) {
  if (model.endpoints.includes("completion")) return undefined;
  const efforts = model.reasoningEfforts ?? [];
  const forTools = efforts.includes("none") ? "tools_with_reasoning" : "tools";
  const besideChat = model.chatFunctionToolsWithReasoning ? "never" : forTools;
  const hears = model.audioUnderstanding || name.includes("audio");
  const predatesVision = name.startsWith("gpt-3.5");
  const switches = efforts.includes("none") || efforts.includes("minimal");
  return {
    efforts,
    mimeTypes: hears ? undefined : [...(predatesVision ? [] : ["image/*", "application/*"]), "text/*"],
    supportsStructuredOutput: model.objectGeneration !== false && !predatesVision,
    // Where it depends on the effort it stays unknown, and a rejected temperature is retried without.
    supportsSampling: typeof model.temperature === "boolean" ? model.temperature : undefined,
    thinkingSwitchable: efforts.length > 0 ? switches : undefined,
    needsResponses: model.endpoints.includes("chat") ? besideChat : "always",
  };
}

interface Gemini {
  language?: {
    objectGeneration: unknown;
    thinkingLevels?: string[];
    sampling: unknown;
  };
}

function gemini({ language: model }: Gemini, name: string) {
  if (!model) return undefined;
  const known = (capability: unknown) => (typeof capability === "boolean" ? capability : undefined);
  const predatesThinking = name.startsWith("gemini-2.0");
  // Any effort can be turned into a budget. Only a budget can be zero, and a Pro model's cannot.
  const takesBudget = name.startsWith("gemini-2.5");
  const levels = takesBudget ? undefined : model.thinkingLevels;
  const facts = {
    efforts: predatesThinking ? [] : levels,
    supportsStructuredOutput: known(model.objectGeneration),
    supportsSampling: known(model.sampling),
    thinkingSwitchable: takesBudget ? !name.includes("-pro") : levels && false,
  };
  return Object.values(facts).some((fact) => fact !== undefined) ? facts : undefined;
}

/** These share one API, and their SDK has no table of models. */
const DEEPSEEK = ["deepseek-flash", "deepseek-v4-flash", "deepseek-v4-pro"];
const DEEPSEEK_FACTS = { efforts: ["low", "high", "max"], thinkingSwitchable: true };

/** Dated entries repeat their model's with less care, so they count only where there is no other. */
async function rowsOf<Model>(
  source: string,
  constant: string,
  describe: (model: Model, name: string) => object | undefined,
): Promise<Rows> {
  const code = `${stripTypeScriptTypes(source)}\nexport default ${constant};`;
  const models: Record<string, Model> = (await import(`data:text/javascript,${encodeURIComponent(code)}`))
    .default;
  const rows: Rows = new Map();
  for (const name of Object.keys(models).map(undated)) {
    const model = models[name] ?? Object.entries(models).find(([dated]) => undated(dated) === name)?.[1];
    const facts = model && describe(model, name);
    if (facts) rows.set(name, JSON.stringify(facts));
  }
  return rows;
}

/** `gpt-5-5-pro` is series `gpt-`, version 505, variant `-pro`. So 5.10, as 510, follows 5.9. */
function lineage(name: string) {
  const [, series, major = 0, minor = 0, variant = ""] =
    name.match(/^(gpt-|o)(\d)(?:[.-](\d\d?)(?=-|$))?o?(-.*)?$/) ?? [];
  const version = Number(major) * 100 + Number(minor);
  return { series, version, variant: variant.replace(/-chat$/, "-chat-latest") };
}

/** The row of the latest model up to this one's version, of the same variant or else a plainer one. */
function familyRow(name: string, rows: Rows): string | undefined {
  const own = lineage(name);
  // Earlier models differ too much within a version for one to stand for another.
  const reasons = (version: number) => own.series === "o" || version >= 500;
  const kin = [...rows]
    .map(([name, row]) => ({ ...lineage(name), row }))
    .filter(({ series, version }) => series && series === own.series && version <= own.version)
    .filter(({ version }) => reasons(version))
    .filter(({ variant }) => `${own.variant}-`.startsWith(`${variant}-`))
    .sort((a, b) => a.variant.length - b.variant.length || a.version - b.version);
  const row = kin.at(-1)?.row;
  const isResponsesOnly = /-(pro|codex|deep-research)\b/.test(name);
  return row && isResponsesOnly ? JSON.stringify({ ...JSON.parse(row), needsResponses: "always" }) : row;
}

/** Each of `pricedGpts` that its SDK does not describe takes after its family. */
export async function capabilityTable({ sdkCatalog }: Sources, pricedGpts: string[]): Promise<string> {
  const claudes = await rowsOf(sdkCatalog("anthropic"), "languageModelDefinitions", claude);
  const gpts = await rowsOf(sdkCatalog("openai"), "openaiModelDefinitions", gpt);
  const described = new Map(gpts);
  for (const name of pricedGpts.map(undated).filter((name) => !described.has(name))) {
    const row = familyRow(name, described);
    if (row) gpts.set(name, row);
  }
  const geminis = await rowsOf(sdkCatalog("google"), "modelDefinitions", gemini);
  return [
    section(["anthropic", "bedrock", "vertex", "azure", OTHERS], claudes),
    section(["openai", "azure", "bedrock", OTHERS], gpts),
    section(["gemini", "vertex", OTHERS], geminis),
    section(["deepseek", OTHERS], new Map(DEEPSEEK.map((name) => [name, JSON.stringify(DEEPSEEK_FACTS)]))),
  ].join("");
}
