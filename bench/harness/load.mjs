// Sends one case for a while, and checks every reply. It runs in Node and in the browser.
//
// `call(test, onText)` makes one request. It passes on each piece of a stream's text, with the time at
// which it arrived if that was earlier, and resolves to `{ text | value | vectors, outputTokens, toolRuns?, at? }`.

import { USAGE } from "./cases.mjs";

/** Each of `concurrency` senders makes one request, then more until `ms` have passed or `most` are begun. */
export async function load(
  call,
  test,
  { ms = Infinity, most = Infinity, concurrency = test.concurrency ?? 1 },
) {
  const [latencies, delays] = [[], []];
  const until = performance.now() + ms;
  let begun = 0;
  const send = async () => {
    do {
      begun += 1;
      const [began, arrivals] = [performance.now(), []];
      let streamed = "";
      const reply = await call(test, (text, at) => {
        streamed += text;
        if (test.name === "paced") arrivals.push([streamed.length, (at ?? performance.now()) - began]);
      });
      latencies.push((reply.at ?? performance.now()) - began);
      check(test, { text: streamed, ...reply });
      if (arrivals.length > 0) delays.push(...delaysOf(test, arrivals));
    } while (performance.now() < until && begun < most);
  };
  await Promise.all(Array.from({ length: concurrency }, send));
  return { latencies, delays };
}

/** How long after its place in the provider's schedule each piece had arrived. */
function delaysOf({ pieces, paceMs }, arrivals) {
  let [length, next] = [0, 0];
  return pieces.map((piece, index) => {
    length += piece.length;
    while (arrivals[next][0] < length) next += 1;
    return arrivals[next][1] - index * paceMs;
  });
}

function check(test, reply) {
  if (!isRight(test, reply))
    throw new Error(`wrong reply to ${test.name}: ${JSON.stringify(reply).slice(0, 500)}`);
}

function isRight(test, { text, value, vectors, outputTokens, toolRuns, bytes }) {
  if (bytes !== undefined) return bytes > test.text.length;
  if (test.vector) {
    const matches = (vector) =>
      vector.length === test.vector.length && Math.abs(vector.at(-1) - test.vector.at(-1)) < 1e-7;
    return vectors.length === test.texts.length && vectors.every(matches);
  }
  const steps = (test.toolCalls?.length ?? 0) + 1;
  if (test.toolCalls && toolRuns !== test.toolCalls.length) return false;
  return outputTokens === USAGE.output * steps && (test.value ? JSON.stringify(value) : text) === test.text;
}
