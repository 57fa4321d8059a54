import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import type { Engine } from "fairlead";
import { tools } from "./tools.ts";

const page = readFileSync(new URL("index.html", import.meta.url));
const client = readFileSync(new URL(import.meta.resolve("fairlead/client")));

async function answer(engine: Engine, message: string): Promise<Response> {
  const triage = await engine.run({ prompt: "triage", data: { message } });
  if (!triage.success) return new Response("Please try again later.", { status: 503 });
  const messages = [{ role: "user", content: message }] as const;
  return engine.stream({ prompt: "support", data: triage.value, messages, tools }).toResponse();
}

export const createApp = (engine: Engine) =>
  createServer(async (request, reply) => {
    if (request.url === "/client.js") return reply.setHeader("content-type", "text/javascript").end(client);
    if (request.method !== "POST") return reply.setHeader("content-type", "text/html").end(page);
    try {
      const { status, headers, body } = await answer(engine, await text(request));
      await pipeline(body ?? [], reply.writeHead(status, Object.fromEntries(headers)));
    } catch {
      reply.destroy(); // The customer has left, which cancels the run.
    }
  });
