// What "Copy as" gives is run for real, and must send the text that the playground showed.
import assert from "node:assert/strict";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { createEngine } from "fairlead";
import { loadCatalog } from "fairlead/node";
import { curlForChat, curlForPrompt, typeScript } from "../../www/src/playground/snippets.ts";
import { literalTemplate, promptFile } from "../../www/src/workspace/writing.ts";
import { output, root, scratch } from "../support/process.mjs";
import { startProvider } from "../support/provider.mjs";

const provider = await startProvider();
after(() => provider.close());

const texts = {
  "quotes and backticks": `It's "quoted", \`ticked\`, $HOME, $(echo no), \${x}, \\n, \\' and !!`,
  "lines that mean something in a file": "one\n---\n<!-- user -->\n# two: [three]",
  "a rule alone": "one\n---\n  two",
  "space at the edges": "\n  one  \n\ttwo\t\n\n",
  "other line ends": "one\r\ntwo\rthree\u2028four\u0085five",
  "invisible characters": "\ufeffone\u0000two\u001b[0m\u007f 😀\u00a0",
  "text that looks like a key": 'one\n  "two": 3\u2029  "four": 5',
};

for (const [name, text] of Object.entries(texts)) {
  const messages = [
    { role: "system", template: text },
    { role: "user", template: "{{ __proto__ }}{{ text }}" },
  ];
  const outputSchema = { description: text, properties: { [text]: { type: "string" } } };
  const data = JSON.parse(`{ "__proto__": "own ", "text": ${JSON.stringify(text)} }`);
  const reading = { prompt: { messages, outputSchema, temperature: 0 }, data };
  const catalog = { vendors: { lab: provider.vendor("openai-chat") } };
  const sentBy = async (send) => {
    provider.play({ text: "{}" });
    await send();
    return provider.requests[0];
  };
  const direct = async () => {
    const engine = await createEngine({ catalog });
    const { body } = await sentBy(() => engine.run({ prompt: reading.prompt, data, model: "lab/any" }));
    assert.equal(body.messages.at(-1).content, `own ${text}`);
    return body;
  };

  test(`a prompt file keeps ${name}`, async () => {
    const file = promptFile(reading.prompt, ["lab/any"]);
    const folder = scratch({ "fairlead.json": JSON.stringify(catalog), "prompts/copied.md": file });
    const engine = await createEngine({ catalog: await loadCatalog(folder) });
    const { body } = await sentBy(() => engine.run({ prompt: "copied", data }));
    assert.deepEqual(body, await direct());
  });

  test(`TypeScript keeps ${name}`, async () => {
    const folder = scratch({ "copied.mts": typeScript(reading, ["lab/any"], catalog) });
    mkdirSync(join(folder, "node_modules"));
    symlinkSync(root, join(folder, "node_modules/fairlead"));
    const { body } = await sentBy(() => output(process.execPath, ["copied.mts"], { cwd: folder }));
    assert.deepEqual(body, await direct());
  });

  test(`curl keeps ${name}`, async () => {
    const env = { PATH: process.env.PATH, FAIRLEAD_CLIENT_KEY: "client-key" };
    const shell = (command) => sentBy(() => output("sh", [], { input: command, env }));
    const stored = await shell(curlForPrompt(provider.url, "it's/a $name", reading));
    assert.equal(decodeURIComponent(stored.path), "/v1/prompts/it's/a $name/run");
    assert.equal(stored.headers.authorization, "Bearer client-key");
    assert.deepEqual(stored.body, { data });
    const rendered = [{ role: "user", content: [{ type: "text", text }] }];
    const chat = await shell(curlForChat(provider.url, "chat", reading, rendered));
    assert.deepEqual(chat.body.messages, [{ role: "user", content: text }]);
  });
}

test("an ordinary prompt is the file's body", () => {
  const prompt = { messages: [{ role: "user", template: "Hello,\n\n{{ name }}" }], maxTokens: 5 };
  assert.equal(
    promptFile(prompt, ["a/b"]),
    '---\nmodels: ["a/b"]\nmaxTokens: 5\n---\n<!-- user -->\nHello,\n\n{{ name }}\n',
  );
});

test("any text can be written as a template that renders to it", async () => {
  const engine = await createEngine();
  for (const text of [...Object.values(texts), "{{ a }} {% raw %} {#{{{ b }}}#} }} %}", "file://a.txt"]) {
    const prompt = { messages: [{ role: "user", template: literalTemplate(text) }] };
    assert.equal((await engine.render({ prompt, model: "scripted/echo" })).text, text);
  }
});
