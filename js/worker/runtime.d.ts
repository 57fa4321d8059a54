// As much of the Workers runtime as the entry uses. Its full types clash with those of the DOM.

declare module "cloudflare:workers" {
  export interface DurableObjectStorage {
    sql: { exec(statement: string, ...parameters: unknown[]): { raw(): Iterable<unknown[]> } };
    transactionSync<T>(work: () => T): T;
    getAlarm(): Promise<number | null>;
    setAlarm(at: number): Promise<void>;
  }

  export class DurableObject {
    protected readonly ctx: { storage: DurableObjectStorage };
    constructor(state: object, env: object);
  }
}

declare module "*.wasm" {
  const module: WebAssembly.Module;
  export default module;
}
