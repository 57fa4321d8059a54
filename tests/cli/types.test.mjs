import assert from "node:assert/strict";
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { execute, output, root, scratch, writeFiles } from "../support/process.mjs";

const types = (cwd, ...args) =>
  execute(process.execPath, [join(root, "dist/cli.js"), "types", ...args], { cwd });

test("--check fails when the file is missing or stale, and writes nothing", async () => {
  const folder = scratch({ "prompts/hello.md": "Hello {{ name }}", "mine.d.ts": "// mine" });
  assert.match((await types(folder, "--check")).stderr, /fairlead\.d\.ts is missing/);
  assert.equal((await types(folder)).code, 0);
  const written = readFileSync(join(folder, "fairlead.d.ts"), "utf8").replaceAll("\n", "\r\n");
  writeFiles(folder, { "fairlead.d.ts": written });
  assert.equal((await types(folder, "--check")).code, 0);
  writeFiles(folder, { "prompts/hello.md": "Hello {{ who }}" });
  assert.equal((await types(folder, "--check")).code, 1);
  assert.equal(readFileSync(join(folder, "fairlead.d.ts"), "utf8"), written);
  assert.equal((await types(folder, "--out", "mine.d.ts")).code, 2);
});

const node = {
  type: "object",
  properties: { kids: { type: "array", items: { $ref: "#/$defs/node" } } },
  required: ["kids"],
};
const prompts = {
  triage: {
    description: "Ends a comment */ early",
    template: `{{ ticket.body }} {% if note %}{{ note }}{% endif %} {{ tone | default("dry") }} {{ a or "b" }}
      {% set own = 1 %}{{ own }} {{ _CURRENT_DATE }} {% for tag in tags %}{% include "parts/tag" %}{% endfor %}`,
    outputSchema: {
      type: "object",
      properties: {
        team: { enum: ["a", "b"] },
        "due-at": { type: ["integer", "null"] },
        tree: { $ref: "#/$defs/node" },
      },
      required: ["team", "tree"],
      $defs: { node },
    },
  },
  "parts/tag": { template: "{{ tag }}{{ separator }}" },
  parent: {
    template: "{{ intro }}",
    children: [{ placeholder: "intro", prompt: "parts/tag", data: { tag: "x" } }],
  },
  base: { template: "{{ brand }}{% block body %}{{ filler }}{% endblock %}" },
  page: { template: '{% extends "base" %}{% block body %}{{ title }}{% endblock %}', outputType: "number" },
  computed: { template: "{% include which %}" },
  lenient: { template: "{{ maybe }}", undefined: "lenient" },
  unchecked: { template: "Hi", outputSchema: { type: "object" }, validationBehavior: "warn" },
  hosted: { template: "{{ company }}" },
};

const program = `
import { createEngine, type PromptData, type PromptValue } from "fairlead";
declare global { interface FairleadPlaceholders { company: string } }
type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
declare function same<A, B>(same: Same<A, B>): void;
type Needed<Name, Data = PromptData<Name>> = { [Key in keyof Data]-?: {} extends Pick<Data, Key> ? never : Key }[keyof Data];

same<Needed<"triage">, "ticket" | "tags" | "separator">(true);
same<Exclude<keyof PromptData<"triage">, Needed<"triage">>, "note" | "tone" | "a" | "_CURRENT_DATE">(true);
same<keyof PromptData<"parent">, "separator">(true);
same<Needed<"page">, "brand" | "title">(true);
same<PromptValue<"page">, number>(true);
same<PromptValue<"parent">, string>(true);
same<PromptValue<"unchecked">, unknown>(true);

const engine = await createEngine();
const data = { ticket: { body: "" }, tags: [], separator: "," };
const result = await engine.run({ prompt: "triage", data });
if (result.success) {
  same<typeof result.value.team, "a" | "b">(true);
  same<(typeof result.value)["due-at"], number | null | undefined>(true);
  result.value.tree.kids[0]?.kids.length;
  // @ts-expect-error
  result.value.taem;
}
for await (const event of engine.stream({ prompt: "triage", data })) if (event.type === "partial") event.value.team?.length;
const own = await engine.run({ prompt: "triage", data, schema: { type: "boolean" } });
if (own.success) same<typeof own.value, boolean>(true);
await engine.run({ prompt: "computed", data: { which: "base", brand: "" } });
await engine.run({ prompt: "lenient" });
await engine.run({ prompt: "hosted" });
await engine.run({ prompt: "parent", templateData: { separator: "" } });
await engine.run({ prompt: String("any"), data: { any: 1 } });
await engine.run({ prompt: { template: "{{ any }}" }, data: { any: 1 } });
await engine.run({ template: "{{ any }}", data: { any: 1 } });
// @ts-expect-error
await engine.run({ prompt: "triag", data });
// @ts-expect-error
await engine.run({ prompt: "triage" });
// @ts-expect-error
await engine.chat({ prompt: "parent", data: { seperator: "" }, messages: [] });
// @ts-expect-error
await engine.render({ prompt: "parent", data: { separator: undefined } });
// @ts-expect-error
engine.stream({ prompt: "triage", data: { ...data, tonne: "" } });
`;

test("tsc checks a prompt's name, its variables and its value", async () => {
  const folder = scratch({ "fairlead.json": JSON.stringify({ prompts }), "app.mts": program });
  mkdirSync(join(folder, "node_modules"));
  symlinkSync(root, join(folder, "node_modules/fairlead"));
  assert.equal((await types(folder)).stderr, "");
  const args = ["--noEmit", "--strict", "--module", "nodenext", "app.mts", "fairlead.d.ts"];
  await output(join(root, "node_modules/.bin/tsc"), args, { cwd: folder });
});
