// A streamed run as an async iterable.

import type { EngineEvent } from "../generated/types.ts";
import { type PartialEdit, partialValues } from "../partial.ts";
import { respond } from "../response/respond.ts";
import type { ResponseOptions, RunResult, RunStream, StreamEvent } from "../types/results.ts";
import type { Pending } from "./session.ts";

/** Events that may wait for a slow consumer before the provider is no longer read. */
const BACKLOG = 256;

type Step = IteratorResult<StreamEvent, undefined>;
const DONE: Step = { done: true, value: undefined };

export class Stream implements RunStream, AsyncIterator<StreamEvent, undefined> {
  readonly #run: Pending<RunResult>;
  readonly #readers: ((step: Step) => void)[] = [];
  #events: EngineEvent[] = [];
  #delivered = 0;
  #nextPartial: ReturnType<typeof partialValues> | undefined;
  #ended = false;
  #iterating = false;
  #resultWanted = false;
  /** A response is reading the events, and sends a partial value's edits as they are. */
  #isRelayed = false;
  #resume: (() => void) | undefined;

  constructor(start: (write: (events: string) => Promise<void> | undefined) => Pending<RunResult>) {
    this.#run = start((events) => this.#write(events));
    this.#run.answer.then((result) => {
      // After a trap the engine has written no last event.
      if (!this.#ended && result.error) this.#events.push({ type: "error", error: result.error });
      this.#ended = true;
      this.#serveReaders();
    });
  }

  /** Whoever waits for this may not be reading the events, so the run stops waiting for them. */
  get result(): Promise<RunResult> {
    this.#resultWanted = true;
    this.#release();
    return this.#run.answer;
  }

  cancel(): void {
    this.#run.cancel();
    this.#release();
  }

  toResponse(options?: ResponseOptions): Response {
    if (this.#iterating) throw new TypeError("this stream is already being read");
    this.#iterating = true;
    this.#isRelayed = true;
    const next = async () => (await this.next()).value as EngineEvent | undefined;
    return respond({ next, result: this.#run.answer, cancel: () => void this.return() }, options);
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  next(): Promise<Step> {
    this.#iterating = true;
    const step = this.#take();
    return step ? Promise.resolve(step) : new Promise((resolve) => this.#readers.push(resolve));
  }

  async return(): Promise<Step> {
    this.#ended = true;
    this.#events = [];
    this.cancel();
    this.#serveReaders();
    return DONE;
  }

  #write(text: string): Promise<void> | undefined {
    if (this.#ended) return undefined;
    for (const event of JSON.parse(text) as EngineEvent[]) {
      this.#events.push(event);
      if (event.type === "finish" || event.type === "error") this.#ended = true;
    }
    this.#serveReaders();
    const isBehind = this.#iterating && this.#events.length - this.#delivered > BACKLOG;
    if (!isBehind || this.#resultWanted || this.#ended) return undefined;
    return new Promise((resolve) => {
      this.#resume = resolve;
    });
  }

  #take(): Step | undefined {
    for (let queued = this.#dequeue(); queued; queued = this.#dequeue()) {
      const value = this.#isRelayed ? (queued as StreamEvent) : this.#present(queued);
      if (value) return { done: false, value };
    }
    return this.#ended ? DONE : undefined;
  }

  #dequeue(): EngineEvent | undefined {
    const event = this.#events[this.#delivered];
    if (!event) return undefined;
    this.#delivered++;
    if (this.#delivered === this.#events.length) {
      this.#events = [];
      this.#delivered = 0;
      this.#release();
    }
    return event;
  }

  /** A partial value is a copy of the object so far, so it is built only when somebody reads it. */
  #present(event: EngineEvent): StreamEvent | undefined {
    if (event.type === "restart" || event.type === "step") this.#nextPartial = undefined;
    if (event.type !== "partial_object") return event;
    this.#nextPartial ??= partialValues();
    const value = this.#nextPartial(event.edits as PartialEdit[]);
    return value === undefined ? undefined : { type: "partial", value };
  }

  #serveReaders(): void {
    while (this.#readers.length > 0) {
      const step = this.#take();
      if (!step) return;
      this.#readers.shift()?.(step);
    }
  }

  #release(): void {
    this.#resume?.();
    this.#resume = undefined;
  }
}
