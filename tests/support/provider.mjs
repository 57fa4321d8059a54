// A model provider on loopback that speaks all five protocols from one neutral script.
//
//   const provider = await startProvider();
//   provider.play({ status: 503 }, { text: "Paris" });   // one step a request; the last repeats
//   const catalog = { vendors: { lab: provider.vendor("anthropic") } };
//
// A step is an object, or a function from the request to one (it may be async, to hold the reply).
//
//   What the model says
//     text, reasoning    a string, or the list of pieces to stream
//     signature          of the reasoning; Gemini puts it on the first tool call, else on the text
//     toolCalls          [{ id, name, arguments }]; arguments are an object or JSON text. Responses also
//                        takes a `namespace`, and the `input` of a free-form tool in place of arguments
//     refusal            true, or { category, explanation, ...more of Anthropic's stop_details }
//     truncated          ends at the token limit
//     usage              { input, output, cacheRead, cacheWrite, reasoning }, input uncached; null for none
//     model, extra       the reported model; more top-level fields
//     onPiece            is awaited after each piece of a stream's content
//   What goes wrong
//     status, error      an HTTP error, with { message, code } in the protocol's own shape
//     headers            more reply headers
//     raw                the body instead: text, bytes, or a list of writes
//     delayMs, paceMs    a wait before the headers; a wait between writes
//     reset              resets the connection instead of answering
//     cutAfter           a stream ends cleanly after this many pieces of content (of `raw`: writes)
//     resetAfter         ... is reset
//     stallAfter         ... stays open and silent
//     errorAfter         ... sends `error` as an event
import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { anthropic } from "./provider/anthropic.mjs";
import { bedrock } from "./provider/bedrock.mjs";
import { gemini } from "./provider/gemini.mjs";
import { openaiChat } from "./provider/openai-chat.mjs";
import { openaiResponses } from "./provider/openai-responses.mjs";
import { replyOf, toJson } from "./provider/reply.mjs";

const codecs = { "openai-chat": openaiChat, "openai-responses": openaiResponses, anthropic, gemini, bedrock };

export const protocols = Object.keys(codecs);

export async function startProvider(...firstSteps) {
  let steps = [];
  const requests = [];
  const waiting = [];
  const sockets = new Set();

  const server = createServer(async (incoming, response) => {
    const request = await record(incoming, response).catch(() => null);
    if (!request) return;
    requests.push(request);
    for (const resolve of waiting.splice(0)) resolve();
    const step = steps.length > 1 ? steps.shift() : steps[0];
    await answer(typeof step === "function" ? await step(request) : step, request, response);
  });
  server.on("connection", (socket) => {
    sockets.add(socket.setNoDelay());
    socket.on("close", () => sockets.delete(socket));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}`;

  const provider = {
    url,
    /** Each is `{ protocol, stream, method, path, headers, bytes, text, body, at, open, closed }`. */
    requests,
    /** How many connections that have carried a request are still open, idle ones included. */
    usedConnections: () => [...sockets].filter((socket) => socket.bytesRead > 0).length,
    /** A catalog's entry for this provider. */
    vendor: (protocol, more) => ({ protocol, baseUrl: protocol === "bedrock" ? url : `${url}/v1`, ...more }),
    /** Replaces the script, and forgets the requests so far. */
    play(...script) {
      steps = script.length > 0 ? script : [{ text: "ok" }];
      requests.length = 0;
      return provider;
    },
    /** Resolves to the `count`th request once it has arrived. */
    async received(count = 1) {
      while (requests.length < count) await new Promise((resolve) => waiting.push(resolve));
      return requests[count - 1];
    },
    async close() {
      server.close();
      for (const socket of sockets) socket.destroy();
      await once(server, "close");
    },
  };
  return provider.play(...firstSteps);
}

async function record(incoming, response) {
  const bytes = Buffer.concat(await incoming.toArray());
  const text = bytes.toString();
  const { method, url: path, headers } = incoming;
  const body = headers["content-type"]?.includes("json") ? JSON.parse(text) : undefined;
  const protocol = protocols.find((name) => codecs[name].path.test(path));
  const stream = body?.stream === true || /streamGenerateContent|converse-stream/.test(path);
  const request = { protocol, stream, method, path, headers, bytes, text, body, at: Date.now(), open: true };
  // `early` means that the connection closed before the reply was whole.
  request.closed = new Promise((resolve) => {
    response.on("close", () => {
      request.open = false;
      resolve({ early: !response.writableEnded, at: Date.now() });
    });
  });
  return request;
}

async function answer(step, request, response) {
  if (step.delayMs) await Promise.race([sleep(step.delayMs, null, { ref: false }), request.closed]);
  if (!request.open) return;
  if (step.reset) return response.socket.resetAndDestroy();

  const codec = codecs[request.protocol] ?? openaiChat;
  const status = step.status ?? 200;
  const error = { status: status === 200 ? 503 : status, message: "scripted failure", ...step.error };
  const streams = request.stream && status === 200;
  response.writeHead(status, {
    "content-type": streams ? (codec.streamType ?? "text/event-stream") : "application/json",
    "access-control-allow-origin": "*",
    "access-control-allow-headers": "*",
    ...(status === 200 ? {} : codec.errorHeaders?.(error)),
    ...step.headers,
  });

  if (step.raw !== undefined) {
    const writes = [step.raw].flat().map((bytes) => ({ bytes, content: true }));
    return write(writes, { paceMs: writes.length > 1 ? 5 : 0, ...step }, request, response);
  }
  if (status !== 200) return response.end(toJson(codec.error(error)));
  const reply = replyOf(step, request);
  if (codec.countPath?.test(request.path)) return response.end(toJson(codec.count(reply.usage.input)));
  if (!streams) return response.end(toJson(codec.whole(reply)));
  return write(codec.events(reply, request), step, request, response, codec.errorEvent(error));
}

async function write(events, step, request, response, errorEvent) {
  const faultAfter = step.cutAfter ?? step.resetAfter ?? step.stallAfter ?? step.errorAfter;
  let pieces = 0;
  response.flushHeaders();
  for (const { bytes, content } of events) {
    if (pieces === faultAfter && (content || pieces > 0)) break;
    if (!request.open) return;
    response.write(bytes);
    if (content) pieces += 1;
    if (content && step.onPiece) await step.onPiece();
    if (step.paceMs) await sleep(step.paceMs);
  }
  if (step.stallAfter !== undefined) return;
  if (step.resetAfter === undefined) return response.end(step.errorAfter === undefined ? "" : errorEvent);
  // A reset discards what the peer has not read yet.
  await sleep(50);
  response.socket?.resetAndDestroy();
}
