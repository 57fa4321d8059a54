// One prompt or suite: it saves each change, takes in those of other tabs, and keeps its earlier versions.

import { dequal } from "dequal";
import {
  keysUnder,
  newId,
  onWrittenElsewhere,
  readUnder,
  reportStorageFault,
  valuesUnder,
  write,
} from "../storage/database.ts";
import {
  contentOf,
  type Kind,
  type Listing,
  type Parts,
  partsOf,
  pathOf,
  prefixes,
} from "../storage/parts.ts";
import type { Files } from "./files.ts";

/** Typing is one step of undo until it pauses this long. */
const STEP_PAUSE_MS = 1000;
/** While typing goes on, a version is kept this often. */
const VERSION_EVERY_MS = 60_000;
const MOST_VERSIONS = 100;
/** A large suite keeps fewer versions, so that they stay near this size together. */
const HISTORY_BYTES = 50 * 2 ** 20;
const FEWEST_VERSIONS = 3;

export interface Named {
  name: string;
}

export interface Version<Content> {
  at: number;
  /** What happened next, such as "removing cases.csv". */
  before: string;
  content: Content;
}

export interface Shape<Content> {
  kind: Kind;
  blank: Content;
  /** A file without what must not be written down; undefined if none of it may be. */
  savedFile?(path: string, file: Files[string]): Files[string] | undefined;
}

/** The parts that differ, with undefined for those that are gone. */
function changesBetween(before: Parts, after: Parts): Parts {
  const names = [...new Set([...before.keys(), ...after.keys()])];
  const changed = names.filter((name) => !dequal(before.get(name), after.get(name)));
  return new Map(changed.map((name) => [name, after.get(name)]));
}

const sizeOf = (part: unknown) => (typeof part === "string" || part instanceof Uint8Array ? part.length : 0);

export class Item<Content extends Named> {
  readonly id: string;
  content: Content;
  /** Called after each change, from whichever tab. */
  onChange = () => {};
  readonly #shape: Shape<Content>;
  readonly #keys: ReturnType<typeof prefixes>;
  /** What the database holds, as far as this tab knows. It lacks the keys that `content` may have. */
  #saved: Parts = new Map();
  /** The parts whose last write failed. They go with the next one. */
  readonly #unwritten = new Set<string>();
  #writes = 0;
  #past: Content[] = [];
  #future: Content[] = [];
  #editedAt = 0;
  #versionAt = 0;
  /** This tab made `content`, and no version holds it. */
  #isUnkept = false;

  constructor(shape: Shape<Content>, id: string) {
    this.id = id;
    this.content = shape.blank;
    this.#shape = shape;
    this.#keys = prefixes(shape.kind, id);
    onWrittenElsewhere(this.#keys.parts, () => this.read());
  }

  get canUndo() {
    return this.#past.length > 0;
  }

  get canRedo() {
    return this.#future.length > 0;
  }

  /** Takes in what the database has and this tab has not seen. */
  async read(): Promise<void> {
    const writes = this.#writes;
    const stored = await readUnder(this.#keys.parts);
    if (this.#writes !== writes) return this.read();
    const changes = changesBetween(this.#saved, stored);
    for (const part of this.#unwritten) changes.delete(part);
    if (changes.size === 0) return;
    if (this.#isUnkept) this.#keepVersion("an edit in another tab");
    this.content = contentOf(new Map([...partsOf(this.content), ...changes]), this.#shape.blank);
    this.#saved = stored;
    // Undoing here would take back the other tab's edit too.
    this.#past = [];
    this.#future = [];
    this.onChange();
  }

  /** Saves a first content, which has no past. */
  begin(content: Content): Promise<void> {
    return this.#set(content);
  }

  /** An edit that has an `action`, such as "removing cases.csv", is a step and a version of its own. */
  edit(content: Content, action?: string) {
    if (dequal(content, this.content)) return;
    const now = Date.now();
    if (action || now - this.#editedAt > STEP_PAUSE_MS) {
      this.#past = [...this.#past.slice(1 - MOST_VERSIONS), this.content];
    }
    if (action || now - this.#versionAt > VERSION_EVERY_MS) this.#keepVersion(action ?? "an edit");
    this.#future = [];
    this.#editedAt = action ? 0 : now;
    this.#isUnkept = true;
    this.#set(content);
  }

  undo() {
    this.#step(this.#past, this.#future);
  }

  redo() {
    this.#step(this.#future, this.#past);
  }

  /** The newest comes first. */
  async versions(): Promise<Version<Content>[]> {
    return (await valuesUnder<Version<Content>>(this.#keys.versions)).reverse();
  }

  #step(from: Content[], to: Content[]) {
    const content = from.pop();
    if (!content) return;
    if (this.#isUnkept) this.#keepVersion("an undo");
    to.push(this.content);
    this.#editedAt = 0;
    this.#set(content);
  }

  #savedParts(): Parts {
    const { savedFile } = this.#shape;
    const parts = partsOf(this.content);
    for (const [part, file] of parts) {
      const path = pathOf(part);
      if (savedFile && path !== undefined) parts.set(part, savedFile(path, file as Files[string]));
    }
    return parts;
  }

  async #set(content: Content) {
    this.content = content;
    const parts = this.#savedParts();
    const changes = changesBetween(this.#saved, parts);
    for (const part of this.#unwritten) changes.set(part, parts.get(part));
    this.#unwritten.clear();
    const listing: Listing = { id: this.id, name: content.name, editedAt: Date.now() };
    const entries = [...changes].map(([part, value]) => [this.#keys.parts + part, value]);
    this.#saved = parts;
    this.#writes += 1;
    this.onChange();
    try {
      await write({ ...Object.fromEntries(entries), [this.#keys.listing]: listing });
    } catch (error) {
      for (const part of changes.keys()) this.#unwritten.add(part);
      reportStorageFault(error);
    }
  }

  #keepVersion(before: string) {
    const parts = this.#savedParts();
    const version = { at: Date.now(), before, content: contentOf(parts, this.#shape.blank) };
    const size = [...parts.values()].map(sizeOf).reduce((sum, size) => sum + size, 1);
    const kept = Math.max(FEWEST_VERSIONS, Math.min(MOST_VERSIONS, Math.floor(HISTORY_BYTES / size)));
    this.#versionAt = version.at;
    this.#isUnkept = false;
    write({ [this.#keys.versions + newId()]: version })
      .then(() => keysUnder(this.#keys.versions))
      .then((keys) => write(Object.fromEntries(keys.slice(0, -kept).map((key) => [key, undefined]))))
      .catch(reportStorageFault);
  }
}
