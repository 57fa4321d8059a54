// The isolate's wasm instance. After a trap or a termination, its next use starts another.

import { Instance } from "../engine/instance.ts";
import { type Exports, glue } from "../generated/worker/glue.js";
import module from "../generated/worker/worker.wasm";

let current: Instance<Exports> | undefined;

function healthy(): Instance<Exports> {
  current?.checkTermination();
  if (current && !current.trap) return current;
  const instance = new Instance<Exports>({ glue });
  instance.exports.initSync({ module });
  instance.open.add({ abort: (trap) => console.error(`fairlead: ${trap.message}`, trap.cause) });
  current = instance;
  return instance;
}

/** An object in wasm's memory, made again for each new instance. */
export function perInstance<T>(make: (instance: Instance<Exports>) => T) {
  let made: { instance: Instance<Exports>; value: T } | undefined;
  const get = () => {
    const instance = healthy();
    if (made?.instance !== instance) made = { instance, value: instance.call(() => make(instance)) };
    return made;
  };
  return {
    get,
    /** Throws if `work` traps. */
    use<Result>(work: (value: T) => Result): Result {
      const { instance, value } = get();
      return instance.call(() => work(value));
    },
  };
}
