import type { Message } from "fairlead";
import { useState } from "react";
import { catalogFor } from "../connections/catalog.ts";
import { GATEWAY } from "../connections/keys.ts";
import { usePlaces } from "../connections/places.ts";
import { CopyButton, Field, Segments, Select } from "../ui/controls.tsx";
import { Verbatim } from "../ui/layout.tsx";
import { Modal } from "../ui/Modal.tsx";
import { modelsOf, type Reading, useDraft } from "./draft.ts";
import { curlForChat, curlForPrompt, promptFile, typeScript } from "./snippets.ts";

const forms = [
  ["file", "Prompt file"],
  ["typescript", "TypeScript"],
  ["curl", "curl"],
  ["chat", "curl, rendered"],
] as const;

interface CopyAsProps {
  reading: Reading;
  rendered: Message[];
  onClose(): void;
}

export function CopyAs({ reading, rendered, onClose }: CopyAsProps) {
  const { lanes, name: typedName } = useDraft();
  const places = usePlaces();
  const chains = lanes.map(modelsOf).filter((models) => models.length > 0);
  const [form, setForm] = useState<(typeof forms)[number][0]>("file");
  const [chain, setChain] = useState("0");
  const name = typedName.trim() || "prompt";
  const models = chains[Number(chain)] ?? [];
  // A gateway knows its own routes without the page's prefix.
  const served = models.map((model) => model.replace(new RegExp(`^${GATEWAY}/`), ""));
  const { note, text } = {
    file: {
      note: `Save it as prompts/${name}.md beside your catalog.`,
      text: promptFile(reading.prompt, served),
    },
    typescript: {
      note: "Keys come from the environment.",
      text: typeScript(reading, models, catalogFor(models, places)),
    },
    curl: {
      note: "Runs the prompt file on a gateway that has it, with failover and validation.",
      text: curlForPrompt(places.gatewayUrl, name, reading),
    },
    chat: {
      note: "Sends the rendered messages to the first model. The reply is not checked or repaired.",
      text: curlForChat(places.gatewayUrl, served[0] ?? "", reading, rendered),
    },
  }[form];

  const footer = (
    <>
      <p className="muted">{note}</p>
      <CopyButton text={text} />
    </>
  );
  return (
    <Modal title="Copy as" footer={footer} onClose={onClose}>
      <Segments label="Form" value={form} options={forms} onChange={setForm} />
      <div className="fields">
        <Field label="Prompt name" value={typedName} onChange={(name) => useDraft.setState({ name })} />
        <Select
          label="Models"
          value={chain}
          options={chains.map((models, index) => [String(index), models.join(", then ")])}
          onChange={setChain}
        />
      </div>
      <Verbatim>{text}</Verbatim>
    </Modal>
  );
}
