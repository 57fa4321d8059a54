// The Durable Object. It queues calls and keeps the alarm; src/gateway/state/object.rs decides the rest.

import { DurableObject } from "cloudflare:workers";
import { Database } from "../host/database.ts";
import { perInstance } from "./wasm.ts";

/** The runtime holds back an object's answers until what it wrote is durable. */
export class State extends DurableObject {
  readonly #stored = perInstance(
    (instance) => new instance.exports.StoredObject(new Database(this.ctx.storage, instance)),
  );
  /** The calls that will share the next commit. */
  #group?: { calls: string[]; outcomes: Promise<string[]> };

  /** Takes a call as JSON, and returns its outcome as JSON. */
  async call(call: string): Promise<string | undefined> {
    if (!this.#group && !this.#stored.use((stored) => stored.shouldWait()))
      return (await this.#commit([call]))[0];
    const group = this.#group ?? this.#startGroup();
    const index = group.calls.push(call) - 1;
    return (await group.outcomes)[index];
  }

  async alarm(): Promise<void> {
    this.#stored.use((stored) => stored.tidy(Date.now()));
    const next = this.#stored.use((stored) => stored.takeAlarm());
    if (next !== undefined) await this.ctx.storage.setAlarm(next);
  }

  #startGroup() {
    const calls: string[] = [];
    const outcomes = new Promise((nextTurn) => setTimeout(nextTurn, 0)).then(() => {
      this.#group = undefined;
      return this.#commit(calls);
    });
    this.#group = { calls, outcomes };
    return this.#group;
  }

  async #commit(calls: string[]): Promise<string[]> {
    const outcomes = this.#stored.use((stored) => stored.commit(calls, Date.now()));
    const wanted = this.#stored.use((stored) => stored.takeAlarm());
    if (wanted !== undefined) {
      // Setting an alarm is billed as a row written, so one that will ring in time is left alone.
      const current = await this.ctx.storage.getAlarm();
      if (current === null || current > wanted) await this.ctx.storage.setAlarm(wanted);
    }
    return outcomes;
  }
}
