// A key's terms as a form holds them, and as the gateway takes them.

import { dequal } from "dequal";
import type { IssuedKey } from "fairlead";
import { numberOf, textOfNumber } from "../../ui/format.ts";
import { readBudget, typedBudget } from "../budgets/terms.tsx";

export const isLive = ({ revokedAt, expiresAt }: IssuedKey) =>
  revokedAt === null && (expiresAt === null || expiresAt > Date.now());

export const typedKey = (key?: IssuedKey) => ({
  name: key?.name ?? "",
  budget: key?.budget ?? "",
  hasOwnBudget: Boolean(key?.ownBudget),
  ownBudget: typedBudget(key?.ownBudget),
  routes: key?.routes?.join(", ") ?? "",
  effortCeiling: String(key?.effortCeiling ?? ""),
  requestsPerMinute: textOfNumber(key?.requestsPerMinute),
  tokensPerMinute: textOfNumber(key?.tokensPerMinute),
  maxConcurrent: textOfNumber(key?.maxConcurrent),
  expiresAt: key?.expiresAt ? new Date(key.expiresAt).toISOString().slice(0, 10) : "",
});

export type TypedKey = ReturnType<typeof typedKey>;

/** Null stands for no such term. */
const readKey = (typed: TypedKey): Record<string, unknown> => ({
  name: typed.name.trim(),
  budget: typed.budget || null,
  ownBudget: typed.hasOwnBudget ? readBudget(typed.ownBudget) : null,
  routes: typed.routes.match(/[^\s,]+/g),
  effortCeiling: typed.effortCeiling || null,
  requestsPerMinute: numberOf(typed.requestsPerMinute) ?? null,
  tokensPerMinute: numberOf(typed.tokensPerMinute) ?? null,
  maxConcurrent: numberOf(typed.maxConcurrent) ?? null,
  expiresAt: typed.expiresAt || null,
});

/**
 * Only these are sent, so that a term that someone else has changed meanwhile stays, as does one that the
 * form cannot hold exactly, such as an expiry's time of day.
 */
export function changedTerms(before: TypedKey, after: TypedKey): Record<string, unknown> {
  const earlier = readKey(before);
  return Object.fromEntries(
    Object.entries(readKey(after)).filter(([term, value]) => !dequal(value, earlier[term])),
  );
}
