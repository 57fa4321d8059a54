// Seeded inputs.

const LETTERS = "eeeeetttaaaooiinnsshhrrddllcumwfgypbvk";
/** What JSON escapes, and characters of two, three and four bytes. */
const AWKWARD = ['"', "\n", "\n\n", "\t", "\\", "é", "—", "語", "🙂"];

export class Random {
  #state;

  constructor(seed) {
    this.#state = seed;
  }

  /** From 0 up to 1. */
  fraction() {
    this.#state = (Math.imul(this.#state, 1664525) + 1013904223) >>> 0;
    return this.#state / 2 ** 32;
  }

  between(least, most) {
    return least + Math.floor(this.fraction() * (most - least + 1));
  }

  pick(choices) {
    return choices[this.between(0, choices.length - 1)];
  }

  word(length = this.between(2, 9)) {
    return list(length, () => this.pick(LETTERS)).join("");
  }

  /** About what a model sends in one event. */
  token() {
    return ` ${this.word()}${this.fraction() < 0.08 ? this.pick(AWKWARD) : ""}`;
  }

  text(characters) {
    const tokens = [this.word()];
    for (let length = 0; length < characters; length += tokens.at(-1).length) tokens.push(this.token());
    return [...tokens, "."].join("");
  }

  base64(length) {
    const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const block = list(4096, () => this.pick(alphabet)).join("");
    return block.repeat(Math.ceil(length / block.length));
  }
}

export const list = (length, make) => Array.from({ length }, (_, index) => make(index));
