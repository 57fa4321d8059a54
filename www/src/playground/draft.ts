// What is being written in the playground, and the prompt that it stands for.

import type { Effort, OutputType, Prompt } from "fairlead";
import { exampleTicket } from "../connections/scripted.ts";
import { remembered } from "../storage.ts";
import { messageOf, numberOf } from "../ui/format.ts";

export interface DraftMessage {
  id: number;
  role: "system" | "user" | "assistant";
  template: string;
}

export interface Variable {
  id: number;
  name: string;
  value: string;
  isJson: boolean;
}

/** One column: a model, then those to fail over to. */
export interface Lane {
  id: number;
  models: string[];
}

export interface Draft {
  name: string;
  messages: DraftMessage[];
  variables: Variable[];
  outputType: OutputType;
  shape: "schema" | "example" | "any";
  schema: string;
  example: string;
  temperature: string;
  maxTokens: string;
  effort: Extract<Effort, string> | "";
  lanes: Lane[];
}

export const exampleDraft: Draft = {
  name: "triage",
  messages: [
    {
      id: 1,
      role: "system",
      template: 'You route support tickets to a team:\n{{ teams | join(", ") }}. Reply in JSON.',
    },
    { id: 2, role: "user", template: "Ticket: {{ ticket }}" },
  ],
  variables: [
    { id: 1, name: "ticket", value: exampleTicket, isJson: false },
    { id: 2, name: "teams", value: '["billing", "technical", "account"]', isJson: true },
  ],
  outputType: "object",
  shape: "schema",
  schema: `{
  "type": "object",
  "properties": {
    "team": {
      "enum": ["billing", "technical", "account"]
    },
    "urgent": { "type": "boolean" },
    "summary": { "type": "string" }
  },
  "required": ["team", "urgent", "summary"]
}`,
  example: '{ "team:string": "billing", "urgent:boolean": true, "summary?": "" }',
  temperature: "",
  maxTokens: "",
  effort: "",
  lanes: [
    { id: 1, models: ["scripted/large"] },
    { id: 2, models: ["scripted/down", "scripted/medium"] },
    { id: 3, models: ["scripted/small"] },
  ],
};

export const blankDraft: Draft = {
  ...exampleDraft,
  name: "prompt",
  messages: [{ id: 1, role: "user", template: "" }],
  variables: [],
  outputType: "string",
  schema: "",
  example: "",
  lanes: [{ id: 1, models: [""] }],
};

export const useDraft = await remembered("draft", exampleDraft);

type List = "messages" | "variables" | "lanes";
type Item<Name extends List> = Draft[Name][number];

export function add<Name extends List>(list: Name, item: Omit<Item<Name>, "id">) {
  const items = useDraft.getState()[list];
  useDraft.setState({ [list]: [...items, { ...item, id: Math.max(0, ...items.map(({ id }) => id)) + 1 }] });
}

export function change<Name extends List>(list: Name, id: number, changes: Partial<Item<Name>>) {
  const items = useDraft.getState()[list];
  useDraft.setState({ [list]: items.map((item) => (item.id === id ? { ...item, ...changes } : item)) });
}

export function remove(list: List, id: number) {
  useDraft.setState({ [list]: useDraft.getState()[list].filter((item) => item.id !== id) });
}

export const modelsOf = (lane: Lane) => lane.models.map((model) => model.trim()).filter(Boolean);

function keepDigits(_key: string, value: unknown) {
  if (typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER) {
    throw new Error("A number here has more digits than JavaScript keeps. Write it as a string.");
  }
  return value;
}

export interface Reading {
  prompt: Prompt & { messages: Omit<DraftMessage, "id">[] };
  data: Record<string, unknown>;
  /** By variable id, or `shape`. The rest of the reading leaves out what is at fault. */
  faults: Map<number | "shape", string>;
}

export function read(draft: Draft): Reading {
  const faults: Reading["faults"] = new Map();
  function parse(place: number | "shape", text: string) {
    try {
      return JSON.parse(text, keepDigits);
    } catch (error) {
      faults.set(place, messageOf(error));
    }
  }
  const data = new Map<string, unknown>();
  for (const { id, name, value, isJson } of draft.variables) {
    if (data.has(name.trim())) faults.set(id, "Another variable has this name.");
    else if (name.trim()) data.set(name.trim(), isJson ? parse(id, value) : value);
  }
  const shapeOf = (shape: "schema" | "example") =>
    draft.outputType === "object" && draft.shape === shape && draft[shape].trim()
      ? parse("shape", draft[shape])
      : undefined;
  const prompt = {
    outputType: draft.outputType === "string" ? undefined : draft.outputType,
    outputSchema: shapeOf("schema"),
    outputExample: shapeOf("example"),
    temperature: numberOf(draft.temperature),
    maxTokens: numberOf(draft.maxTokens),
    effort: draft.effort || undefined,
    messages: draft.messages.map(({ role, template }) => ({ role, template })),
  };
  return { prompt, data: Object.fromEntries(data), faults };
}
