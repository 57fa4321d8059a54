/** A step from one partial value to the next; `src/output/partial.rs` describes the four kinds. */
export type PartialEdit = [value: unknown] | [key: string | number, value: unknown] | string | 0;

type Container = Record<string | number, unknown>;

/** An open container, the key that was set in it last, and what a copy of it costs. */
type Frame = { container: Container; key: string | number; cost: number };

/** What each batch of edits may spend on copying, in array items. */
const CREDIT_PER_BATCH = 512;
/** Engines copy a member of a large object far more slowly than an item of an array. */
const MEMBER_COST = 8;

/**
 * Returns a function that applies one stream's edits and gives the value so far.
 *
 * No value changes after it is returned, and finished parts keep their identity, as React expects.
 * That takes a copy of the open containers each time, so to stay linear the function gives `undefined`
 * for some batches while a very wide one is open. The batch that ends the value always gives it.
 */
export function partialValues(): (edits: readonly PartialEdit[]) => unknown {
  let root: unknown;
  let open: Frame[] = [];
  let credit = 0;

  function apply(edit: PartialEdit): void {
    const frame = open.at(-1);
    if (edit === 0) {
      open.pop();
    } else if (typeof edit === "string") {
      if (frame) frame.container[frame.key] += edit;
    } else {
      const value = edit.at(-1);
      if (edit.length === 1 || !frame) {
        root = value;
        open = [];
      } else {
        set(frame, edit[0] as Frame["key"], value);
      }
      if (typeof value === "object" && value) open.push({ container: value as Container, key: 0, cost: 1 });
    }
  }

  return (edits) => {
    if (edits.length === 0) return undefined;
    for (const edit of edits) apply(edit);
    if (open.length === 0) return root;
    credit += CREDIT_PER_BATCH;
    if (open.reduce((cost, frame) => cost + frame.cost, 0) > credit) return undefined;
    credit = 0;
    return open.reduceRight<Container | undefined>(copy, undefined);
  };
}

function set(frame: Frame, key: Frame["key"], value: unknown): void {
  frame.key = key;
  frame.cost += typeof key === "number" ? 1 : MEMBER_COST;
  if (key === "__proto__") {
    // Assigning would let the model choose the object's prototype.
    Object.defineProperty(frame.container, key, {
      value,
      writable: true,
      enumerable: true,
      configurable: true,
    });
  } else {
    frame.container[key] = value;
  }
}

function copy(openChild: Container | undefined, { container, key }: Frame): Container {
  const copied = (Array.isArray(container) ? container.slice() : { ...container }) as Container;
  if (openChild) copied[key] = openChild;
  return copied;
}
