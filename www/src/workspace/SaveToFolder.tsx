import { dequal } from "dequal";
import { zipSync } from "fflate";
import { useState } from "react";
import { Button } from "../ui/controls.tsx";
import { download } from "../ui/download.ts";
import { Form } from "../ui/Form.tsx";
import { plural } from "../ui/format.ts";
import { Modal } from "../ui/Modal.tsx";
import { Badge, Notice } from "../ui/states.tsx";
import { bytesOf, type Files } from "./files.ts";

declare global {
  /** Only Chromium's browsers have it, and only on HTTPS or loopback. */
  var showDirectoryPicker: ((options: { id: string; mode: string }) => Promise<Folder>) | undefined;
}

type Folder = FileSystemDirectoryHandle;
type Standing = "new" | "unchanged" | "differs";

async function handleAt(root: Folder, path: string, create: boolean) {
  const names = path.split("/");
  let folder = root;
  for (const name of names.slice(0, -1)) folder = await folder.getDirectoryHandle(name, { create });
  return folder.getFileHandle(names.at(-1) ?? path, { create });
}

async function standingOf(folder: Folder, path: string, content: Files[string]): Promise<Standing> {
  try {
    const file = await (await handleAt(folder, path, false)).getFile();
    return dequal(new Uint8Array(await file.arrayBuffer()), bytesOf(content)) ? "unchanged" : "differs";
  } catch (error) {
    if (error instanceof DOMException && error.name === "NotFoundError") return "new";
    throw error;
  }
}

interface SaveToFolderProps {
  /** Names the archive. */
  name: string;
  files: Files;
  note?: string;
  onClose(): void;
}

/** Writes files into a folder that the user chooses. One that is there already is replaced only if ticked. */
export function SaveToFolder({ name, files, note, onClose }: SaveToFolderProps) {
  const [target, setTarget] = useState<{ folder: Folder; standings: Map<string, Standing> }>();
  const [replaced, setReplaced] = useState<string[]>([]);
  const [outcome, setOutcome] = useState<string>();
  const entries = Object.entries(files);
  const due = entries.filter(([path]) => target?.standings.get(path) === "new" || replaced.includes(path));

  async function survey(folder: Folder) {
    const standings = new Map<string, Standing>();
    for (const [path, content] of entries) standings.set(path, await standingOf(folder, path, content));
    setTarget({ folder, standings });
    setReplaced([]);
  }
  async function choose() {
    const folder = await showDirectoryPicker?.({ id: "project", mode: "readwrite" }).catch((error) => {
      if (error.name !== "AbortError") throw error;
    });
    if (folder) await survey(folder);
  }
  async function save(folder: Folder) {
    for (const [path, content] of due) {
      const stream = await (await handleAt(folder, path, true)).createWritable();
      await stream.write(bytesOf(content));
      await stream.close();
    }
    setOutcome(`Saved ${plural(due.length, "file")} in ${folder.name || "the folder"}.`);
    await survey(folder);
  }
  const archive = () =>
    zipSync(Object.fromEntries(entries.map(([path, content]) => [path, bytesOf(content)])));
  const tick = (path: string, isTicked: boolean) =>
    setReplaced(isTicked ? [...replaced, path] : replaced.filter((other) => other !== path));

  return (
    <Modal title="Save to a folder" onClose={onClose}>
      {note && <Notice>{note}</Notice>}
      <ul className="listed" aria-label="Files">
        {entries.map(([path]) => {
          const standing = target?.standings.get(path);
          return (
            <li key={path} className="spread">
              <code>{path}</code>
              {standing === "differs" ? (
                <label className="row">
                  <input type="checkbox" onChange={(event) => tick(path, event.target.checked)} />
                  Replace <span className="unseen">{path},</span> the folder's version
                </label>
              ) : (
                standing && <Badge tone={standing === "new" ? "good" : "neutral"}>{standing}</Badge>
              )}
            </li>
          );
        })}
      </ul>
      {outcome && <Notice>{outcome}</Notice>}
      <Form className="row end" onSubmit={() => (target ? save(target.folder) : choose())}>
        <Button onPress={() => download(`${name}.zip`, archive())}>Download as ZIP</Button>
        {"showDirectoryPicker" in globalThis && (
          <Button look="primary" type="submit" isDisabled={target && due.length === 0}>
            {target ? `Save ${plural(due.length, "file")}` : "Choose the folder"}
          </Button>
        )}
      </Form>
    </Modal>
  );
}
