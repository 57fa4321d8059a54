import { DurableObject } from "cloudflare:workers";
import { StoredObject } from "./wasm.ts";

export class State extends DurableObject {
  readonly #stored = new StoredObject(this.ctx);
  #willTidy = false;

  async call(method: string, input: string): Promise<string> {
    if (method === "save" && !this.#willTidy) {
      this.#willTidy = true;
      await this.ctx.storage.setAlarm(Date.now() + 1000);
    }
    return this.#stored.call(method, input);
  }

  async alarm(): Promise<void> {
    const againInMs: number | null = JSON.parse(this.#stored.call("tidy", "[]"));
    this.#willTidy = againInMs !== null;
    if (againInMs !== null) await this.ctx.storage.setAlarm(Date.now() + againInMs);
  }
}
