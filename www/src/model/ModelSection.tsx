import { Download, FolderOpen, Trash2 } from "lucide-react";
import { useState } from "react";
import { FileTrigger } from "react-aria-components";
import { BROWSER } from "../connections/drivers.ts";
import { reportStorageFault } from "../storage/database.ts";
import { Button, Field, IconButton } from "../ui/controls.tsx";
import { Form } from "../ui/Form.tsx";
import { megabytes } from "../ui/format.ts";
import { Section } from "../ui/layout.tsx";
import { Notice } from "../ui/states.tsx";
import { addFromDisk, addFromHub, removeModel, useModels } from "./stored.ts";

// Both are their maker's own files, under Apache 2.0. They are trained to write JSON, and answer without
// thinking aloud first, which takes minutes on a CPU.
const suggestions = [
  {
    title: "Qwen2.5 1.5B Instruct",
    note: "1.1 GB. The one to start with, and to grade with.",
    source: "Qwen/Qwen2.5-1.5B-Instruct-GGUF/qwen2.5-1.5b-instruct-q4_k_m.gguf",
  },
  {
    title: "Qwen2.5 0.5B Instruct",
    note: "0.5 GB. Quicker and weaker, for a machine with no GPU.",
    source: "Qwen/Qwen2.5-0.5B-Instruct-GGUF/qwen2.5-0.5b-instruct-q4_k_m.gguf",
  },
];

/** llama.cpp's build needs both WebAssembly's promise integration and the origin's private file system. */
const canRun = "Suspending" in WebAssembly && isSecureContext;

function Transfer() {
  const transfer = useModels((state) => state.transfer);
  if (!transfer) return null;
  const { name, received, total, cancel } = transfer;
  return (
    <div className="fields">
      <label className="field">
        <span>
          {cancel ? "Loading" : "Storing"} {name}: {megabytes(received)}
          {total && ` of ${megabytes(total)}`}
        </span>
        <progress value={total && received} max={total} />
      </label>
      {cancel && <Button onPress={cancel}>Cancel</Button>}
    </div>
  );
}

export function ModelSection() {
  const models = useModels((state) => state.models);
  const failure = useModels((state) => state.failure);
  const isBusy = useModels((state) => state.transfer !== undefined);
  const [source, setSource] = useState("");
  const isOff = isBusy || !canRun;
  const unloaded = suggestions.filter(
    ({ source }) => !models.some(({ name }) => source.endsWith(`/${name}.gguf`)),
  );
  return (
    <Section title="A model in this browser">
      <p className="muted">
        It needs no key and no server. It is downloaded once, and your prompts stay here.
      </p>
      {!canRun && (
        <Notice tone="warn">
          This needs a recent Chrome, Edge or Firefox, and a page on HTTPS or localhost.
        </Notice>
      )}
      <ul className="listed">
        {models.map(({ name, bytes }) => (
          <li key={name} className="spread">
            <p>
              <code>
                {BROWSER}/{name}
              </code>{" "}
              <small>Ready, {megabytes(bytes)}. Choose it as a model or as a grader.</small>
            </p>
            <IconButton
              label={`Remove ${name}`}
              icon={Trash2}
              onPress={() => removeModel(name).catch(reportStorageFault)}
            />
          </li>
        ))}
        {unloaded.map(({ title, note, source }) => (
          <li key={source} className="spread">
            <p>
              <b>{title}</b> <small>{note}</small>
            </p>
            <Button
              icon={Download}
              aria-label={`Download ${title}`}
              isDisabled={isOff}
              onPress={() => addFromHub(source)}
            >
              Download
            </Button>
          </li>
        ))}
      </ul>
      <Form className="fields" onSubmit={() => addFromHub(source)}>
        <Field
          label="Another GGUF model"
          placeholder="owner/repository/file.gguf, or a URL"
          required
          value={source}
          onChange={setSource}
        />
        <Button type="submit" icon={Download} isDisabled={isOff}>
          Download
        </Button>
        <FileTrigger acceptedFileTypes={[".gguf"]} onSelect={(list) => list?.[0] && addFromDisk(list[0])}>
          <Button icon={FolderOpen} isDisabled={isOff}>
            From disk
          </Button>
        </FileTrigger>
      </Form>
      <Transfer />
      {failure && <Notice tone="bad">{failure}</Notice>}
    </Section>
  );
}
