import { DurableObject } from "cloudflare:workers";
import { perInstance } from "./wasm.ts";

type Call = [method: string, input: string];

export class State extends DurableObject {
  readonly #stored = perInstance((exports) => new exports.StoredObject(this.ctx));
  #group?: { calls: Call[]; outcomes: Promise<(string | Error)[]> };
  #willTidy = false;

  /** Calls that arrive together share one commit, since the wait for the disk is most of a call's time. */
  async call(method: string, input: string): Promise<string> {
    if (method === "save" && !this.#willTidy) {
      this.#willTidy = true;
      await this.ctx.storage.setAlarm(Date.now() + 1000);
    }
    this.#group ??= {
      calls: [],
      outcomes: new Promise((next) => setTimeout(next, 0)).then(() => this.#commit()),
    };
    const place = this.#group.calls.push([method, input]) - 1;
    const outcome = (await this.#group.outcomes)[place];
    if (typeof outcome !== "string") throw outcome;
    return outcome;
  }

  async alarm(): Promise<void> {
    const againInMs: number | null = JSON.parse(await this.call("tidy", "[]"));
    this.#willTidy = againInMs !== null;
    if (againInMs !== null) await this.ctx.storage.setAlarm(Date.now() + againInMs);
  }

  #commit(): (string | Error)[] {
    const calls = this.#group?.calls ?? [];
    this.#group = undefined;
    try {
      return this.ctx.storage.transactionSync(() => calls.map((call) => this.#attempt(call)));
    } catch (error) {
      // What the object remembers is ahead of its database.
      this.#stored.discard();
      throw error;
    }
  }

  /** A call that fails undoes its own writes, and no other's. */
  #attempt(call: Call): string | Error {
    try {
      const { instance, value } = this.#stored.get();
      return instance.call(() => value.call(...call));
    } catch (error) {
      return error as Error;
    }
  }
}
