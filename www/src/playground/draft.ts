// What is being written in the playground.

import type { Catalog, Effort, OutputType } from "fairlead";
import { exampleTicket } from "../connections/scripted.ts";
import { openLibrary } from "../workspace/library.ts";

export interface DraftMessage {
  id: number;
  /** `none` is a prompt's lone `template`, whose role the engine chooses. */
  role: "system" | "user" | "assistant" | "none";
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
  /** Any other keys of a prompt, as JSON. */
  settings: string;
  lanes: Lane[];
  /** The models, routes and prompts of the project that it was imported from. */
  project: Catalog;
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
  settings: "",
  project: {},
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

export const prompts = await openLibrary<Draft>({ kind: "prompt", blank: blankDraft }, exampleDraft);

export const useDraft = () => prompts.useLibrary((state) => state.content);

export const currentDraft = () => prompts.useLibrary.getState().content;

type List = "messages" | "variables" | "lanes";
type Item<Name extends List> = Draft[Name][number];

const nouns = { messages: "a message", variables: "a variable", lanes: "a column" };

export function add<Name extends List>(list: Name, item: Omit<Item<Name>, "id">) {
  const items = currentDraft()[list];
  prompts.edit({ [list]: [...items, { ...item, id: Math.max(0, ...items.map(({ id }) => id)) + 1 }] });
}

export function change<Name extends List>(list: Name, id: number, changes: Partial<Item<Name>>) {
  const items = currentDraft()[list];
  prompts.edit({ [list]: items.map((item) => (item.id === id ? { ...item, ...changes } : item)) });
}

export function remove(list: List, id: number) {
  prompts.edit({ [list]: currentDraft()[list].filter((item) => item.id !== id) }, `removing ${nouns[list]}`);
}

export const modelsOf = (lane: Lane) => lane.models.map((model) => model.trim()).filter(Boolean);
