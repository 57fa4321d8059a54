// A gateway as a subject: requests come from this process, and only the gateway's is measured.

import http from "node:http";
import https from "node:https";
import { KEY, makeCase } from "../harness/cases.mjs";
import { load } from "../harness/load.mjs";
import { CLIENTS } from "./clients.mjs";

const usualAgent = new http.Agent({ keepAlive: true, timeout: 1000 });

/** Resolves to the reply, once its head has come. */
export function post(url, body, agent = usualAgent) {
  const { request } = url.startsWith("https:") ? https : http;
  const headers = { "content-type": "application/json", authorization: `Bearer ${KEY}` };
  return new Promise((resolve, reject) => {
    request(url, { method: "POST", headers, agent }, resolve).on("error", reject).end(body);
  });
}

/** Chunks are only timed as they come, and read afterwards. */
async function exchange({ base, agent }, body, client, { stream }, onText) {
  const [response, chunks] = [await post(base + client.path, body, agent), []];
  for await (const text of response.setEncoding("utf8")) chunks.push([text, performance.now()]);
  const at = performance.now();
  const whole = () => chunks.map(([text]) => text).join("");
  if (response.statusCode !== 200) throw new Error(`${response.statusCode} ${whole().slice(0, 500)}`);
  if (!stream) return { ...client.read(JSON.parse(whole())), at };
  let [rest, outputTokens] = ["", undefined];
  for (const [text, arrived] of chunks) {
    const lines = (rest + text).split("\n");
    rest = lines.pop();
    for (const line of lines.filter((line) => line.startsWith("data: {"))) {
      const event = client.read(JSON.parse(line.slice(6)));
      if (event.text) onText(event.text, arrived);
      outputTokens = event.outputTokens ?? outputTokens;
    }
  }
  return { outputTokens, at };
}

/** `server` is `{ pid, base, prefix, agent }`; without a `pid`, only latency is measured. */
export function httpSubject({ seed }, name, server, model = "chat", protocol = "chat") {
  const [client, prepared] = [CLIENTS[protocol], {}];
  const prepare = (test) => [
    test,
    Buffer.from(JSON.stringify(client.body(test, (server.prefix ?? "") + model))),
  ];
  return {
    name,
    pids: server.pid ? [server.pid] : [],
    load(caseName, limits) {
      prepared[caseName] ??= prepare(makeCase(caseName, seed));
      const [test, body] = prepared[caseName];
      return load((_, onText) => exchange(server, body, client, test, onText), test, limits);
    },
  };
}
