// How JavaScript wakes a task in wasm: by the number of a port (src/web/port.rs).

/** A port that has closed ignores what it is told. */
export interface Inbox {
  tell(port: number, count: number, value: unknown): void;
  fail(port: number, error: unknown): void;
}

/** Work that must not outlive the instance. */
export interface Abortable {
  abort(reason: Error): void;
}

export const IN_WORKERD = globalThis.navigator?.userAgent === "Cloudflare-Workers";
