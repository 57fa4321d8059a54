// The prompt that a draft stands for, and the draft that stands for a prompt.

import type { Prompt } from "fairlead";
import type { Fault } from "../ui/Editor.tsx";
import { parseExact } from "../ui/exact.ts";
import { messageOf, numberOf } from "../ui/format.ts";
import { blankDraft, type Draft } from "./draft.ts";

/** Where in the form a fault is marked. */
export type Place =
  `message ${number}` | `variable ${number}` | "shape" | "temperature" | "maxTokens" | "effort" | "settings";

export type Faults = Map<Place, Fault>;

export interface Reading {
  prompt: Prompt;
  data: Record<string, unknown>;
  /** The prompt's settings, by the place in the form that gives them. */
  sources: Map<Place, Prompt>;
  /** The rest of the reading leaves out what is at fault. */
  faults: Faults;
}

/** Settings pass through plain JavaScript objects on their way into a catalog, which variables never do. */
function keepDigits(_key: string, value: unknown) {
  if (typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER) {
    throw new Error("A number here has more digits than JavaScript keeps.");
  }
  return value;
}

const parseSetting = (text: string) => (text.trim() ? JSON.parse(text, keepDigits) : undefined);

function parseSettings(text: string): Prompt | undefined {
  const settings = parseSetting(text) ?? {};
  if (typeof settings !== "object" || Array.isArray(settings))
    throw new Error('Write an object, such as { "topP": 0.9 }.');
  return settings;
}

function syntaxFault(error: unknown): Fault {
  const message = messageOf(error);
  const [, line, column] = message.match(/line (\d+) column (\d+)/) ?? [];
  return line ? { message, line: Number(line), column: Number(column) } : { message };
}

function templatesOf({ messages }: Draft, faults: Faults): Prompt {
  const [first] = messages;
  if (messages.length === 1 && first?.role === "none") return { template: first.template };
  const withRoles = messages.flatMap(({ id, role, template }) => {
    if (role !== "none") return [{ role, template }];
    faults.set(`message ${id}`, { message: "Choose a role. Only a lone message can go without one." });
    return [];
  });
  return { messages: withRoles };
}

export function read(draft: Draft): Reading {
  const faults: Faults = new Map();
  function parsed<Value>(place: Place, parse: (text: string) => Value, text: string) {
    try {
      return parse(text);
    } catch (error) {
      faults.set(place, syntaxFault(error));
    }
  }
  const data = new Map<string, unknown>();
  for (const { id, name, value, isJson } of draft.variables) {
    const place = `variable ${id}` as const;
    if (data.has(name.trim())) faults.set(place, { message: "Another variable has this name." });
    else if (name.trim()) data.set(name.trim(), isJson ? parsed(place, parseExact, value) : value);
  }
  const shapeOf = (shape: "schema" | "example") =>
    draft.outputType === "object" && draft.shape === shape
      ? parsed("shape", parseSetting, draft[shape])
      : undefined;
  const outputType = draft.outputType === "string" ? undefined : draft.outputType;
  const sources = new Map<Place, Prompt>([
    ["shape", { outputType, outputSchema: shapeOf("schema"), outputExample: shapeOf("example") }],
    ["temperature", { temperature: numberOf(draft.temperature) }],
    ["maxTokens", { maxTokens: numberOf(draft.maxTokens) }],
    ["effort", { effort: draft.effort || undefined }],
    ["settings", parsed("settings", parseSettings, draft.settings) ?? {}],
  ]);
  const prompt = Object.assign({}, ...sources.values(), templatesOf(draft, faults));
  return { prompt, data: Object.fromEntries(data), sources, faults };
}

const textOf = (value: unknown) => (value == null ? "" : JSON.stringify(value, null, 2));

/** What the form has no field for goes under "More settings", so that saving it again loses nothing. */
export function draftOf(name: string, prompt: Prompt): Draft {
  const { template, messages, model, models, origin: _, temperature, maxTokens, ...rest } = prompt;
  const settings: Prompt = rest;
  const draft: Draft = {
    ...blankDraft,
    name,
    temperature: textOf(temperature),
    maxTokens: textOf(maxTokens),
  };
  draft.messages = messages?.map(({ role, template }, index) => ({
    id: index + 1,
    role: role === "tool" ? "user" : role,
    template,
  })) ?? [{ id: 1, role: "none", template: template ?? "" }];

  const bindings = models ?? (model ? [model] : []);
  const names = bindings.map((binding) => (typeof binding === "string" ? binding : binding.model));
  draft.lanes = [{ id: 1, models: names.length > 0 ? names : [""] }];
  if (bindings.some((binding) => typeof binding !== "string")) settings.models = bindings;

  if (typeof settings.effort === "string") {
    draft.effort = settings.effort;
    delete settings.effort;
  }
  const shape = settings.outputSchema ? "schema" : settings.outputExample ? "example" : "any";
  const key = shape === "schema" ? "outputSchema" : "outputExample";
  draft.outputType = settings.outputType ?? (shape === "any" ? "string" : "object");
  delete settings.outputType;
  if (draft.outputType === "object") {
    draft.shape = shape;
    if (shape !== "any") draft[shape] = textOf(settings[key]);
    delete settings[key];
  }
  return { ...draft, settings: Object.keys(settings).length > 0 ? textOf(settings) : "" };
}
