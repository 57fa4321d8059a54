// Answers every request with the current case's reply, in the protocol that the path names.

import { once } from "node:events";
import { createReadStream } from "node:fs";
import http from "node:http";
import https from "node:https";
import { basename, extname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { anthropic } from "../../tests/support/provider/anthropic.mjs";
import { bedrock } from "../../tests/support/provider/bedrock.mjs";
import { gemini } from "../../tests/support/provider/gemini.mjs";
import { openaiChat } from "../../tests/support/provider/openai-chat.mjs";
import { openaiResponses } from "../../tests/support/provider/openai-responses.mjs";
import { replyOf, toJson } from "../../tests/support/provider/reply.mjs";
import { MODEL, makeCase, USAGE } from "./cases.mjs";

const CODECS = [openaiChat, openaiResponses, anthropic, gemini, bedrock];
const FILE_TYPES = { ".html": "text/html", ".js": "text/javascript", ".wasm": "application/wasm" };
const WITH_USAGE = { body: { stream_options: { include_usage: true } } };

let current;
const replies = new Map();

export function play(name, seed) {
  current = makeCase(name, seed);
  replies.clear();
}

/** Resolves to its plain URL and its secure one. */
export function listen(folder, { cert, key }) {
  const handle = (request, response) => {
    // SMG asks which models there are.
    if (request.url === "/v1/models") return response.end('{"object":"list","data":[{"id":"chat"}]}');
    const answering =
      request.method === "GET" ? sendFile(folder, request, response) : answer(request, response);
    answering.catch(() => response.destroy());
  };
  const serve = async ([scheme, { createServer }]) => {
    const server = createServer({ keepAliveTimeout: 600_000, noDelay: true, cert, key }, handle);
    await once(server.listen({ port: 0, host: "127.0.0.1", backlog: 2048 }), "listening");
    return `${scheme}://127.0.0.1:${server.address().port}`;
  };
  return Promise.all(Object.entries({ http, https }).map(serve));
}

function sendFile(folder, { url }, response) {
  response.setHeader("content-type", FILE_TYPES[extname(url)] ?? "text/plain");
  return pipeline(createReadStream(join(folder, basename(url))), response);
}

/** Replies are written once, so that the provider is never what a client waits for. */
function cached(key, make) {
  if (!replies.has(key)) replies.set(key, make());
  return replies.get(key);
}

async function answer(request, response) {
  const body = Buffer.concat(await request.toArray());
  if (body.length < current.leastBytes || !body.includes(current.marker)) {
    return response.writeHead(400).end('{"error":{"message":"the request arrived incomplete"}}');
  }
  const codec = CODECS.find(({ path }) => path.test(request.url));
  const call = current.toolCalls?.find(({ id }) => !body.includes(`"tool_call_id":"${id}"`));
  if (call) return callTool(codec, call, response);
  if (current.stream) return stream(codec, response);
  if (current.delayMs) await sleep(current.delayMs);
  const packed = current.vector && body.includes('"base64"');
  const bytes = cached(codec ?? packed, () =>
    Buffer.from(codec ? toJson(codec.whole(reply())) : embeddings(packed)),
  );
  response.writeHead(200, { "content-type": "application/json", "content-length": bytes.length }).end(bytes);
}

function callTool(codec, call, response) {
  const bytes = cached(call, () => {
    const calling = replyOf({ toolCalls: [call], usage: USAGE, model: MODEL }, {});
    if (!current.stream) return Buffer.from(toJson(codec.whole(calling)));
    return Buffer.concat([...codec.events(calling, WITH_USAGE)].map((event) => Buffer.from(event.bytes)));
  });
  response
    .writeHead(200, { "content-type": current.stream ? "text/event-stream" : "application/json" })
    .end(bytes);
}

const reply = () => replyOf({ text: current.pieces, usage: USAGE, model: MODEL }, {});

function embeddings(packed) {
  const { vector, texts } = current;
  const embedding = packed ? Buffer.from(Float32Array.from(vector).buffer).toString("base64") : vector;
  const data = texts.map((_, index) => ({ object: "embedding", index, embedding }));
  const usage = { prompt_tokens: USAGE.input, total_tokens: USAGE.input };
  return JSON.stringify({ object: "list", data, model: MODEL, usage });
}

/** A stream's bytes, as the writes that carry them. */
function writesOf(codec) {
  const { paceMs, piecesPerWrite = paceMs ? 1 : Infinity, repeats } = current;
  const events = [...codec.events(reply(), WITH_USAGE)];
  const joined = (some) => Buffer.concat(some.map(({ bytes }) => Buffer.from(bytes)));
  const first = events.findIndex(({ content }) => content);
  const end = first + current.pieces.length;
  if (repeats) {
    const middle = Array(repeats).fill(joined(events.slice(first, end)));
    return [joined(events.slice(0, first)), ...middle, joined(events.slice(end))];
  }
  const writes = [];
  for (let at = first; at < end; at += piecesPerWrite) {
    const next = at + piecesPerWrite;
    writes.push(joined(events.slice(at === first ? 0 : at, next < end ? next : undefined)));
  }
  return writes;
}

async function stream(codec, response) {
  const writes = cached(codec, () => writesOf(codec));
  const [{ paceMs = 0 }, began] = [current, performance.now()];
  response.writeHead(200, { "content-type": codec.streamType ?? "text/event-stream" });
  for (const [index, bytes] of writes.entries()) {
    const early = began + index * paceMs - performance.now();
    if (early > 0) await sleep(early);
    if (index === writes.length - 1) response.end(bytes);
    else if (!response.write(bytes)) await once(response, "drain");
  }
}
