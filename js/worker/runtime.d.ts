// As much of the Workers runtime as the entry uses. Its full types clash with those of the DOM.

declare module "cloudflare:workers" {
  export class DurableObject {
    protected readonly ctx: {
      storage: { setAlarm(at: number): Promise<void>; transactionSync<T>(work: () => T): T };
    };
    constructor(state: object, env: object);
  }
}

declare module "*.wasm" {
  const module: WebAssembly.Module;
  export default module;
}
