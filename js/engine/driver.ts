// One call to a user's driver, which the engine reads an event at a time.

import { messageOf } from "../errors.ts";
import type { DriverEvent, DriverFailure } from "../generated/types.ts";
import type { Abortable } from "../host/inbox.ts";
import type { Driver } from "../types/options.ts";
import { toJson } from "./json.ts";

export class DriverSession {
  readonly #controller = new AbortController();
  readonly #events: AsyncGenerator<DriverEvent>;
  readonly #open: Set<Abortable>;
  #finished = false;

  constructor(driver: Driver, call: string, open: Set<Abortable>) {
    this.#events = eventsOf(driver, { ...JSON.parse(call), signal: this.#controller.signal });
    this.#open = open;
    open.add(this.#controller);
  }

  async next(): Promise<string | undefined> {
    try {
      const { done, value } = await this.#events.next();
      this.#finished ||= done || value?.stopReason !== undefined;
      return done ? undefined : toJson(value);
    } catch (error) {
      throw JSON.stringify(failureOf(error));
    }
  }

  close(): void {
    this.#open.delete(this.#controller);
    if (!this.#finished) this.#controller.abort();
    // The run has moved on, so a failure in the driver's own clean-up concerns nobody.
    this.#events.return(undefined).catch(() => {});
  }
}

async function* eventsOf(driver: Driver, call: Parameters<Driver>[0]): AsyncGenerator<DriverEvent> {
  const answer = await driver(call);
  if (typeof answer !== "object" || !answer)
    throw new TypeError("a driver returns an object, such as { text }");
  if (Symbol.asyncIterator in answer) yield* answer;
  else
    yield {
      ...answer,
      stopReason: answer.stopReason ?? (answer.toolCalls?.length ? "tool_use" : "end_turn"),
    };
}

/** SDKs' errors carry these fields too, so a driver can let them through as they are. */
function failureOf(error: unknown): DriverFailure {
  const thrown: Partial<DriverFailure> = Object(error);
  const whole = (number: unknown) => (Number.isInteger(number) ? (number as number) : undefined);
  return {
    message: messageOf(error),
    class: thrown.class,
    status: whole(thrown.status),
    code: typeof thrown.code === "string" ? thrown.code : undefined,
    retryAfterMs: whole(thrown.retryAfterMs),
  };
}
