// What the strict providers share. Their rules come from the vendors' SDKs and documentation, not from
// calls to the live services.

export class Rejection extends Error {}

export function demand(holds, message) {
  if (!holds) throw new Rejection(message);
}

/** `known` is a list with spaces between the names. */
export function onlyKeys(object, known, place) {
  const names = known.split(/\s+/);
  for (const key of Object.keys(object)) demand(names.includes(key), `Unknown parameter: '${place}${key}'.`);
}

export function checkToolNames(names, pattern = /^[a-zA-Z0-9_-]{1,64}$/) {
  for (const name of names) demand(pattern.test(name), `tool name ${name} does not match ${pattern}`);
  demand(new Set(names).size === names.length, "Tool names must be unique.");
}

/** Each call is answered once, in the very next turn. Turns are `{ calls, results }`, both lists of ids. */
export function checkPairs(turns) {
  for (const [at, { results }] of [...turns, { results: [] }].entries()) {
    const calls = turns[at - 1]?.calls ?? [];
    demand(
      calls.toSorted().join() === results.toSorted().join(),
      `turn ${at} answers the calls [${results}], but follows the calls [${calls}]`,
    );
  }
}

export function checkLimit(name, value, model, least = 1) {
  const limits = [
    [/gpt-4\.1/, 32_768],
    [/haiku-4-5/, 64_000],
    [/gemini/, 65_536],
  ];
  const most = limits.find(([pattern]) => pattern.test(model))?.[1] ?? 128_000;
  // The message leaves the limit out, so the gateway has to know it beforehand.
  demand(value == null || (value >= least && value <= most), `${name} is out of range for this model`);
}

/** A model's signature on its reasoning, which no other model accepts. */
export const signatureOf = (model) => Buffer.from(`signed by ${model}`).toString("base64");

export function checkSignature(signature, model) {
  demand(signature === signatureOf(model), `Invalid signature or encrypted content: ${signature}`);
}
