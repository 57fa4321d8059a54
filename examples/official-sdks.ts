// The official clients, with failover, and no gateway to run.
import Anthropic from "@anthropic-ai/sdk";
import { createEngine } from "fairlead";
import OpenAI from "openai";

const { fetch } = await createEngine({
  catalog: { routes: { chat: { models: ["scripted/outage", "scripted/echo"] } } },
});
const messages = [{ role: "user" as const, content: "hello" }];

const openai = new OpenAI({ fetch, apiKey: "unused" });
const completion = await openai.chat.completions.create({ model: "chat", messages });
console.log(completion.choices[0]?.message.content); // [scripted] hello

const anthropic = new Anthropic({ fetch, apiKey: "unused" });
console.log(await anthropic.messages.stream({ model: "chat", max_tokens: 100, messages }).finalText()); // [scripted] hello
