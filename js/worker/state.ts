import { DurableObject } from "cloudflare:workers";
import { perInstance } from "./wasm.ts";

type Call = [method: string, input: string];

/** The runtime holds back an object's answers until what it wrote is durable. */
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
    return this.#transact(calls);
  }

  #transact(calls: Call[]): (string | Error)[] {
    try {
      const { instance, value: stored } = this.#stored.get();
      const now = Date.now();
      return this.ctx.storage.transactionSync(() =>
        instance.call(() => {
          const answers = calls.map(([method, input]) => stored.call(method, input, now));
          stored.finish();
          return answers;
        }),
      );
    } catch (error) {
      // What the object remembers is ahead of its database.
      this.#stored.discard();
      // Each is tried alone, so that a call that fails takes no other with it.
      return calls.length > 1 ? calls.flatMap((call) => this.#transact([call])) : [error as Error];
    }
  }
}
