// Bare `fetch`. It reads a stream's bytes and does not parse its events.

import { KEY, MODEL } from "../harness/cases.mjs";
import { CLIENTS } from "./clients.mjs";

export const connect = (url) => async (test) => {
  const client = test.texts ? CLIENTS.embeddings : CLIENTS.chat;
  const response = await fetch(`${url}/v1${client.path}`, {
    method: "POST",
    headers: { "content-type": "application/json", authorization: `Bearer ${KEY}` },
    body: JSON.stringify(client.body(test, MODEL)),
  });
  if (!test.stream) return client.read(await response.json());
  let bytes = 0;
  for await (const chunk of response.body) bytes += chunk.length;
  return { bytes };
};
