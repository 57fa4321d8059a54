// Shutting down without losing a reply or a settlement.

const POLL_MS = 50;

/** A request that is being answered, settled or saved. */
export interface Unfinished {
  /** Ends it with an error. Any request may call this. */
  stop(): void;
}

export const unfinished = new Set<Unfinished>();
export let isDraining = false;

/** Whether every request has been answered, settled and saved. */
export const isIdle = (): boolean => unfinished.size === 0;

/**
 * Refuses new requests with 503, and resolves when those in flight have been answered, settled and saved.
 * Any that is still running after `timeoutMs` is ended with an error, and charged for what it has used.
 */
export async function drain(timeoutMs: number): Promise<void> {
  isDraining = true;
  const deadline = Date.now() + timeoutMs;
  // Requests that arrive later are refused at once, and a steady stream of them must not keep this waiting.
  const awaited = [...unfinished];
  while (awaited.some((request) => unfinished.has(request))) {
    if (Date.now() >= deadline) for (const request of awaited) request.stop();
    await new Promise((resume) => setTimeout(resume, POLL_MS));
  }
}
