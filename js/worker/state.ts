import { DurableObject } from "cloudflare:workers";
import { perInstance } from "./wasm.ts";

type Call = [method: string, input: string];

/** Waiting for company costs a millisecond. After a wait in vain, this many calls do without it. */
const CALLS_ALONE = 15;

/** The runtime holds back an object's answers until what it wrote is durable. */
export class State extends DurableObject {
  readonly #stored = perInstance((exports) => new exports.StoredObject(this.ctx));
  #group?: { calls: Call[]; outcomes: Promise<(string | Error)[]> };
  #callsAlone = 0;
  #willTidy = false;

  async call(method: string, input: string): Promise<string> {
    if (method === "save" && !this.#willTidy) {
      this.#willTidy = true;
      await this.ctx.storage.setAlarm(Date.now() + 1000);
    }
    const call: Call = [method, input];
    const isAlone = !this.#group && this.#callsAlone-- > 0;
    const outcome = isAlone ? this.#transact([call])[0] : await this.#inGroup(call);
    if (typeof outcome !== "string") throw outcome;
    return outcome;
  }

  async alarm(): Promise<void> {
    const againInMs: number | null = JSON.parse(await this.call("tidy", "[]"));
    this.#willTidy = againInMs !== null;
    if (againInMs !== null) await this.ctx.storage.setAlarm(Date.now() + againInMs);
  }

  /** Calls that arrive together share one commit, since the wait for the disk is most of a call's time. */
  async #inGroup(call: Call): Promise<string | Error | undefined> {
    this.#group ??= {
      calls: [],
      outcomes: new Promise((next) => setTimeout(next, 0)).then(() => this.#commitGroup()),
    };
    const place = this.#group.calls.push(call) - 1;
    return (await this.#group.outcomes)[place];
  }

  #commitGroup(): (string | Error)[] {
    const calls = this.#group?.calls ?? [];
    this.#group = undefined;
    this.#callsAlone = calls.length > 1 ? 0 : CALLS_ALONE;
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
