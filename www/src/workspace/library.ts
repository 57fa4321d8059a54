// All the prompts, or all the suites, and the one that this tab has open.

import { create } from "zustand";
import {
  keysUnder,
  newId,
  onWrittenElsewhere,
  reportStorageFault,
  valuesUnder,
  write,
} from "../storage/database.ts";
import { FIRST_ID, type Listing, prefixes } from "../storage/parts.ts";
import { upgraded } from "../storage/upgrade.ts";
import { Item, type Named, type Shape } from "./item.ts";

interface LibraryState<Content> {
  listings: Listing[];
  openId: string;
  content: Content;
  canUndo: boolean;
  canRedo: boolean;
}

export type Library<Content extends Named> = Awaited<ReturnType<typeof openLibrary<Content>>>;

/** An empty library starts with `example`. */
export async function openLibrary<Content extends Named>(shape: Shape<Content>, example: Content) {
  const { kind } = shape;
  const allListings = prefixes(kind, "").listing;
  const openKey = `fairlead-${kind}`;
  /** Those that this tab has opened. They hold the keys that were written in them, which storage does not. */
  const items = new Map<string, Item<Content>>();
  const useLibrary = create<LibraryState<Content>>(() => ({
    listings: [],
    openId: FIRST_ID,
    content: example,
    canUndo: false,
    canRedo: false,
  }));
  const listings = () => useLibrary.getState().listings;
  const current = () => itemOf(useLibrary.getState().openId);

  function show({ id, content, canUndo, canRedo }: Item<Content>) {
    useLibrary.setState({ openId: id, content, canUndo, canRedo });
  }

  function relist(listing: Listing) {
    useLibrary.setState({ listings: [...listings().filter(({ id }) => id !== listing.id), listing] });
  }

  function itemOf(id: string): Item<Content> {
    const known = items.get(id);
    if (known) return known;
    const item = new Item(shape, id);
    item.onChange = () => {
      if (id === useLibrary.getState().openId) show(item);
    };
    items.set(id, item);
    return item;
  }

  /** Makes a change to an item, which also lists it afresh. */
  function act(item: Item<Content>, change: (item: Item<Content>) => unknown) {
    const before = item.content;
    change(item);
    if (item.content !== before) relist({ id: item.id, name: item.content.name, editedAt: Date.now() });
  }

  function select(item: Item<Content>) {
    show(item);
    try {
      sessionStorage.setItem(openKey, item.id);
    } catch (error) {
      reportStorageFault(error);
    }
  }

  async function load(id: string): Promise<Item<Content>> {
    const item = itemOf(id);
    await item.read().catch(reportStorageFault);
    return item;
  }

  function freeName(wanted: string): string {
    const taken = new Set(listings().map(({ name }) => name));
    let name = wanted;
    for (let number = 2; taken.has(name); number++) name = `${wanted}-${number}`;
    return name;
  }

  /** Adds it beside the others, under a name that none of them has, and opens it. */
  function add(content: Content, id = newId()) {
    act(itemOf(id), (item) => item.begin({ ...content, name: freeName(content.name) }));
    select(itemOf(id));
  }

  async function openLatest(exampleId = newId()) {
    const [latest] = listings()
      .filter(({ isDeleted }) => !isDeleted)
      .sort((a, b) => b.editedAt - a.editedAt);
    if (latest) select(await load(latest.id));
    else add(example, exampleId);
  }

  async function setDeleted(id: string, isDeleted: boolean) {
    const listing = listings().find((listing) => listing.id === id);
    if (!listing) return;
    relist({ ...listing, isDeleted });
    await write({ [prefixes(kind, id).listing]: { ...listing, isDeleted } }).catch(reportStorageFault);
    if (isDeleted) await openLatest();
    else select(await load(id));
  }

  async function erase(id: string) {
    const keys = prefixes(kind, id);
    const stored = [keys.listing, ...(await keysUnder(keys.parts)), ...(await keysUnder(keys.versions))];
    await write(Object.fromEntries(stored.map((key) => [key, undefined])));
    await readListings();
  }

  async function readListings() {
    useLibrary.setState({ listings: await valuesUnder<Listing>(allListings) });
  }

  async function reopen() {
    await readListings();
    const lastId = sessionStorage.getItem(openKey);
    const last = listings().find(({ id, isDeleted }) => id === lastId && !isDeleted);
    if (last) select(await load(last.id));
    else await openLatest(listings().length === 0 ? FIRST_ID : newId());
  }

  await upgraded;
  // A library that could not be read may not be empty, so its example then gets an id of its own.
  await reopen().catch((error) => {
    reportStorageFault(error);
    return openLatest();
  });
  onWrittenElsewhere(allListings, async () => {
    await readListings();
    if (!listings().some(({ id }) => id === current().id)) await openLatest();
  });

  return {
    kind,
    useLibrary,
    add,
    erase,
    setDeleted,
    open: async (id: string) => select(await load(id)),
    contentOf: async (id: string) => (await load(id)).content,
    /** Changes the open one. `action`, such as "removing cases.csv", names a step in its history. */
    edit: (changes: Partial<Content>, action?: string) =>
      act(current(), (item) => item.edit({ ...item.content, ...changes }, action)),
    undo: () => act(current(), (item) => item.undo()),
    redo: () => act(current(), (item) => item.redo()),
    versions: () => current().versions(),
  };
}
