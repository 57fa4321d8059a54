import { ChevronDown, Ellipsis, Redo2, Undo2 } from "lucide-react";
import { useState } from "react";
import { reportStorageFault } from "../storage/database.ts";
import { Confirm } from "../ui/Confirm.tsx";
import { type Action, ActionMenu, Button, Field, IconButton, Select } from "../ui/controls.tsx";
import { Form } from "../ui/Form.tsx";
import { localTime } from "../ui/format.ts";
import { Modal } from "../ui/Modal.tsx";
import { History } from "./History.tsx";
import type { Named } from "./item.ts";
import type { Library } from "./library.ts";

interface DialogProps<Content extends Named> {
  library: Library<Content>;
  onClose(): void;
}

function Rename<Content extends Named>({ library, onClose }: DialogProps<Content>) {
  const { content, listings, openId } = library.useLibrary();
  const [typed, setTyped] = useState(content.name);
  function rename() {
    const name = typed.trim();
    if (!name) throw new Error("Give it a name.");
    if (listings.some((other) => other.name === name && other.id !== openId && !other.isDeleted)) {
      throw new Error(`Another ${library.kind} has this name.`);
    }
    library.edit({ ...content, name }, "renaming it");
    onClose();
  }
  return (
    <Modal shape="small" title={`Rename this ${library.kind}`} onClose={onClose}>
      <Form className="fields" onSubmit={rename}>
        <Field label="Name" required autoFocus value={typed} onChange={setTyped} />
        <Button look="primary" type="submit">
          Rename
        </Button>
      </Form>
    </Modal>
  );
}

interface DeletedProps<Content extends Named> extends DialogProps<Content> {
  erase(id: string): Promise<void>;
}

function Deleted<Content extends Named>({ library, erase, onClose }: DeletedProps<Content>) {
  const deleted = library.useLibrary((state) => state.listings).filter(({ isDeleted }) => isDeleted);
  const [doomed, setDoomed] = useState<(typeof deleted)[number]>();
  return (
    <Modal title={`Deleted ${library.kind}s`} onClose={onClose}>
      {deleted.length === 0 && <p className="muted">None.</p>}
      {deleted.map((listing) => (
        <div key={listing.id} className="fields">
          <p className="field">
            <b>{listing.name}</b> <small>Edited {localTime(listing.editedAt)}</small>
          </p>
          <Button
            aria-label={`Restore ${listing.name}`}
            onPress={() => library.setDeleted(listing.id, false).then(onClose)}
          >
            Restore
          </Button>
          <Button look="quiet" aria-label={`Erase ${listing.name}`} onPress={() => setDoomed(listing)}>
            Erase
          </Button>
        </div>
      ))}
      {doomed && (
        <Confirm
          title={`Erase ${doomed.name}?`}
          action="Erase"
          onConfirm={() => erase(doomed.id)}
          onClose={() => setDoomed(undefined)}
        >
          It is removed from this browser, with all of its history. This cannot be undone.
        </Confirm>
      )}
    </Modal>
  );
}

interface LibraryBarProps<Content extends Named> {
  library: Library<Content>;
  /** "Prompt" or "Suite". */
  title: string;
  /** The ways to make a new one. */
  starts: Action[];
  /** These come first in the menu. */
  actions: Action[];
  textsOf(content: Content): Record<string, string>;
  /** Removes what else belongs to one that is erased. */
  onErase?(id: string): Promise<void>;
}

/** The toolbar that chooses a prompt or suite, and holds its undo, history and other actions. */
export function LibraryBar<Content extends Named>(props: LibraryBarProps<Content>) {
  const { library, title, starts, actions, textsOf, onErase } = props;
  const { listings, openId, content, canUndo, canRedo } = library.useLibrary();
  const [dialog, setDialog] = useState<"rename" | "history" | "deleted">();
  const shared = { library, onClose: () => setDialog(undefined) };
  const choices = listings
    .filter(({ id, isDeleted }) => !isDeleted || id === openId)
    .sort((a, b) => a.name.localeCompare(b.name))
    .map(({ id, name, isDeleted }) => [id, isDeleted ? `${name} (deleted)` : name] as const);
  async function erase(id: string) {
    await onErase?.(id);
    await library.erase(id);
  }
  const menu: Action[] = [
    ...actions,
    ["History", () => setDialog("history")],
    ["Rename", () => setDialog("rename")],
    ["Duplicate", () => library.add(content)],
    [`Delete this ${library.kind}`, () => library.setDeleted(openId, true).catch(reportStorageFault)],
    [`Deleted ${library.kind}s`, () => setDialog("deleted")],
  ];
  return (
    <div className="toolbar library">
      <Select label={`Open ${library.kind}`} bare value={openId} options={choices} onChange={library.open} />
      <IconButton label="Undo" icon={Undo2} isDisabled={!canUndo} onPress={library.undo} />
      <IconButton label="Redo" icon={Redo2} isDisabled={!canRedo} onPress={library.redo} />
      <ActionMenu actions={starts}>
        <Button look="quiet">
          New <ChevronDown />
        </Button>
      </ActionMenu>
      <ActionMenu actions={menu}>
        <IconButton label={`${title} actions`} icon={Ellipsis} />
      </ActionMenu>
      {dialog === "rename" && <Rename {...shared} />}
      {dialog === "history" && <History {...shared} textsOf={textsOf} />}
      {dialog === "deleted" && <Deleted {...shared} erase={erase} />}
    </div>
  );
}
