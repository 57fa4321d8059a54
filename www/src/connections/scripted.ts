// The models that the examples run on. Their replies are written here, and their prices are made up.

import type { ScriptStep } from "fairlead";

export const exampleTicket =
  "I was charged twice for March and our card is now over its limit. Please fix it today.";

/** A ticket, its team, and the wrong team that each weaker model gives it. */
export const tickets: [text: string, team: string, mistakes?: Record<string, string>][] = [
  ["My invoice shows the wrong VAT number.", "billing"],
  ["The export button does nothing in Safari.", "technical"],
  ["I never received the password reset email.", "account", { small: "technical" }],
  ["Can we switch from monthly to yearly payment?", "billing"],
  ["The API returns 502 about once an hour.", "technical"],
  ["Our admin left and nobody can add users.", "account"],
  ["The payment page crashes when I press Save.", "technical", { medium: "billing", small: "billing" }],
  ["Why did the price go up by 12 euros?", "billing"],
  ["Please delete my profile and all its data.", "account"],
  ["Webhooks arrive twice since Tuesday.", "technical", { small: "billing" }],
  ["We removed five users but still pay for them.", "billing", { medium: "account", small: "account" }],
  ["I lost the phone that has my two-factor codes.", "account"],
  ["Search finds nothing when a name has an accent.", "technical"],
  [
    "Send receipts to a different email address.",
    "billing",
    { large: "account", medium: "account", small: "account" },
  ],
  ["How do I transfer ownership of the workspace?", "account"],
  ["The mobile app signs me out every few minutes.", "technical", { small: "account" }],
];

const triage = (team: string, summary: string) =>
  `{"team": "${team}", "urgent": true, "summary": "${summary}"}`;

const models: Record<
  string,
  { price: { input: number; output: number }; delayMs: number; steps: ScriptStep[] }
> = {
  large: {
    price: { input: 5, output: 25 },
    delayMs: 520,
    steps: [{ text: triage("billing", "Charged twice for March; the card is over its limit.") }],
  },
  medium: {
    price: { input: 1, output: 5 },
    delayMs: 260,
    steps: [
      {
        text: "```json\n{team: 'billing', urgent: True, summary: 'Duplicate March charge, wants it fixed today.',}\n```",
      },
    ],
  },
  small: {
    price: { input: 0.2, output: 1 },
    delayMs: 110,
    steps: [
      { when: "That reply cannot be used", text: triage("billing", "Card problem.") },
      { text: triage("payments", "Card problem.") },
    ],
  },
};

export const scriptedModels = [...Object.keys(models), "down"].map((name) => `scripted/${name}`);

function stepsOf(name: string, text?: string): ScriptStep[] {
  const model = models[name];
  if (!model) return [{ status: 503, message: "the service is down", delayMs: 180 }];
  const { delayMs, steps } = model;
  const answers = tickets.map(([when, team, mistakes], index) => ({
    when,
    json: { team: mistakes?.[name] ?? team },
    delayMs: Math.round(delayMs * (0.7 + (index % 5) * 0.15)),
  }));
  const needed = answers.filter(({ when }) => text === undefined || text.includes(when));
  return [...needed, ...steps.map((step) => ({ ...step, delayMs, paceMs: 30 }))];
}

/** The catalog entries behind those of `names` that are example models. Given `text`, only its tickets are kept. */
export function scriptedCatalog(names: string[], text?: string) {
  const used = scriptedModels
    .filter((name) => names.includes(name))
    .map((name) => name.replace("scripted/", ""));
  const script = Object.fromEntries(used.map((name) => [name, stepsOf(name, text)]));
  const priced = used.flatMap((apiName) => {
    const price = models[apiName]?.price;
    return price ? [[`scripted-${apiName}`, { vendor: "scripted", apiName, price }] as const] : [];
  });
  return {
    vendors: used.length > 0 ? { scripted: { script } } : undefined,
    models: Object.fromEntries(priced),
  };
}
