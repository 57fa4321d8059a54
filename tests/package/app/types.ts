// Compiled, never run. Each `@ts-expect-error` fails the build if its line compiles.
import { type Catalog, createEngine, type RunError, tool } from "fairlead";
import { createFairlead } from "fairlead/ai-sdk";
import { readStream } from "fairlead/client";
import { loadCatalog, openState } from "fairlead/node";
import * as v from "valibot";
import { z } from "zod";

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
declare function typeOf<Actual>(value: Actual): { is<Expected>(same: Same<Actual, Expected>): void };

const catalog = {
  vendors: {
    anthropic: {},
    lab: { protocol: "openai-chat", baseUrl: "http://127.0.0.1/v1", idleTimeoutMs: 1 },
  },
  models: { small: { powerRank: 3, offerings: [{ vendor: "lab", price: { input: 2, output: 10 } }] } },
  routes: { chat: { models: ["small", { model: "small", priority: 1 }], timeoutMs: 1 } },
  prompts: { triage: { template: "{{ ticket }}", models: ["small"], outputType: "object" } },
  budgets: { team: { ceilingUsd: 50, period: "month" } },
} as const satisfies Catalog;

export async function compiles() {
  const engine = await createEngine({ catalog, env: { KEY: undefined }, fetch });
  await createEngine({ catalog: await loadCatalog("fairlead.yaml") });
  createFairlead(engine)("chat", { budget: "team" });

  const named = await engine.run<{ team: string }>({ prompt: "triage", data: { ticket: "" }, timeoutMs: 5 });
  if (named.success) typeOf(named.value).is<{ team: string }>(true);
  else typeOf(named.error).is<RunError>(true);

  const zod = await engine.run({ prompt: "triage", schema: z.object({ n: z.string().transform(Number) }) });
  if (zod.success) typeOf(zod.value).is<{ n: number }>(true);
  const valibot = await engine.run({ prompt: { template: "" }, schema: v.array(v.boolean()) });
  if (valibot.success) typeOf(valibot.value).is<boolean[]>(true);
  const properties = {
    team: { enum: ["a", "b"] },
    tags: { type: "array", items: { type: "string" } },
  } as const;
  const json = await engine.run({ template: "", schema: { type: "object", properties, required: ["team"] } });
  if (json.success) typeOf(json.value).is<{ team: "a" | "b"; tags?: string[] }>(true);
  const untyped = await engine.run({ prompt: "triage" });
  if (untyped.success) typeOf(untyped.value).is<unknown>(true);

  for await (const event of engine.stream({ prompt: "triage", schema: z.object({ n: z.number() }) })) {
    if (event.type === "text") typeOf(event.text).is<string>(true);
    if (event.type === "partial") typeOf(event.value).is<{ n?: number }>(true);
  }

  const options = [
    { value: "yes", description: "" },
    { value: "no", description: "" },
  ] as const;
  const decided = await engine.decide({
    state: "",
    questions: { pick: { type: "choice", instructions: "", options } },
  });
  if (decided.success) typeOf(decided.value.pick.value).is<"yes" | "no">(true);

  const photo = { type: "image", mimeType: "image/png", data: new Uint8Array() } as const;
  await engine.chat({ models: ["a/b"], messages: [{ role: "user", content: [photo] }], thinkingMode: null });

  // @ts-expect-error: a misspelled engine option
  await createEngine({ catalogue: {} });
  // @ts-expect-error: a misspelled catalog key
  await createEngine({ catalog: { routes: { chat: { modles: [] } } } });
  // @ts-expect-error: a misspelled request option
  await engine.run({ prompt: "triage", timeoutMS: 5 });
  // @ts-expect-error: a value outside its set
  await engine.run({ prompt: "triage", failoverStrategy: "random" });
  // @ts-expect-error: a chat needs messages
  await engine.chat({ model: "chat" });
  // @ts-expect-error: the value is not known until `success` has been tested
  named.value.team;
}

export async function toolsCompile() {
  const engine = await createEngine({ state: await openState("state") });
  const parameters = z.object({ id: z.string(), page: z.number().default(1) });
  const lookup = tool({
    name: "lookup",
    parameters,
    execute(input, { signal }) {
      typeOf(input).is<{ id: string; page: number }>(true);
      typeOf(signal).is<AbortSignal>(true);
    },
  });
  const count = tool({
    name: "count",
    parameters: { type: "object", properties: { n: { type: "integer" } }, required: ["n"] },
    execute: (input) => typeOf(input).is<{ n: number }>(true),
  });
  const refund = tool({ name: "refund", parameters, needsApproval: ({ page }) => page > 1, execute() {} });
  const manual = tool({ name: "manual", parameters });
  // @ts-expect-error: an argument that the schema does not have
  tool({ name: "wrong", parameters, execute: ({ di }) => di });

  const request = { template: "", schema: z.object({ answer: z.string() }) };
  const automatic = await engine.run({ ...request, tools: [lookup, count] });
  if (automatic.success) typeOf(automatic.value.answer).is<string>(true);
  const approved = await engine.run({ ...request, tools: [lookup, refund] });
  // @ts-expect-error: the run may have paused for approval
  if (approved.success) approved.value.answer;
  if (approved.success && !approved.paused) typeOf(approved.value.answer).is<string>(true);
  const handed = await engine.stream({ ...request, tools: [manual] }).result;
  // @ts-expect-error: the run may have handed a call back
  if (handed.success) handed.value.answer;

  for await (const event of readStream<{ n: number }>(engine.stream(request).toResponse())) {
    if (event.type === "partial") typeOf(event.value).is<{ n?: number }>(true);
    if (event.type === "finish") typeOf(event.value).is<{ n: number }>(true);
  }
}
