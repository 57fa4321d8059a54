import type { Message } from "fairlead";
import { useState } from "react";
import { stringify } from "yaml";
import { catalogFor, vendorOf } from "../connections/catalog.ts";
import { BROWSER } from "../connections/drivers.ts";
import { CLIENT_KEY_VARIABLE, GATEWAY } from "../connections/keys.ts";
import { usePlaces } from "../connections/places.ts";
import { CopyButton, Segments, Select } from "../ui/controls.tsx";
import { Section, Verbatim } from "../ui/layout.tsx";
import { Modal } from "../ui/Modal.tsx";
import { Notice } from "../ui/states.tsx";
import { fileName } from "../workspace/files.ts";
import { promptFile } from "../workspace/writing.ts";
import { modelsOf, useDraft } from "./draft.ts";
import type { Reading } from "./reading.ts";
import { curlForChat, curlForPrompt, servedName, typeScript } from "./snippets.ts";

const forms = [
  ["file", "Prompt file"],
  ["typescript", "TypeScript"],
  ["curl", "curl"],
  ["chat", "curl, rendered"],
] as const;

interface Copy {
  note: string;
  text: string;
  /** The files that it needs, by path. */
  needs: Record<string, string>;
}

interface CopyAsProps {
  reading: Reading;
  rendered: Message[];
  onClose(): void;
}

export default function CopyAs({ reading, rendered, onClose }: CopyAsProps) {
  const draft = useDraft();
  const { gatewayUrl } = usePlaces();
  const chains = draft.lanes.map(modelsOf).filter((models) => models.length > 0);
  const [form, setForm] = useState<(typeof forms)[number][0]>("file");
  const [chain, setChain] = useState("0");
  const name = fileName(draft.name);
  const models = chains[Number(chain)] ?? [];
  const said = JSON.stringify(rendered);
  const file = promptFile(reading.prompt, models.map(servedName));
  function catalogFile(models: string[]): Copy["needs"] {
    const catalog = catalogFor(
      models.filter((model) => vendorOf(model) !== GATEWAY),
      said,
    );
    return catalog ? { "fairlead.yaml": stringify(catalog) } : {};
  }
  const copies: Record<typeof form, Copy> = {
    file: {
      note: `Save it as prompts/${name}.md beside your catalog.`,
      text: file,
      needs: catalogFile(models),
    },
    typescript: {
      note: "Keys come from the environment.",
      text: typeScript(reading, models, catalogFor(models, said)),
      needs: {},
    },
    curl: {
      note: `Runs the prompt file on a gateway, with failover and validation. Export ${CLIENT_KEY_VARIABLE} first.`,
      text: curlForPrompt(gatewayUrl, name, reading),
      needs: { [`prompts/${name}.md`]: file, ...catalogFile(models) },
    },
    chat: {
      note: `Sends the rendered messages to the first model, unchecked. Export ${CLIENT_KEY_VARIABLE} first.`,
      text: curlForChat(gatewayUrl, servedName(models[0] ?? ""), reading, rendered),
      needs: catalogFile(models.slice(0, 1)),
    },
  };
  const { note, text, needs } = copies[form];
  const data = JSON.stringify(reading.data);

  const footer = (
    <>
      <p className="muted">{note}</p>
      <CopyButton text={text} />
    </>
  );
  return (
    <Modal title="Copy as" footer={footer} onClose={onClose}>
      <div className="fields">
        <Segments label="Form" value={form} options={forms} onChange={setForm} />
        <Select
          label="Models"
          value={chain}
          options={chains.map((models, index) => [String(index), models.join(", then ")])}
          onChange={setChain}
        />
      </div>
      <Verbatim>{text}</Verbatim>
      {form === "typescript" && JSON.stringify(JSON.parse(data)) !== data && (
        <Notice tone="warn">
          JavaScript will round, respell or reorder some of these values. Pass them as strings.
        </Notice>
      )}
      {models.some((model) => vendorOf(model) === BROWSER) && (
        <Notice>Outside the browser, serve the model's file with `llama-server -m FILE.gguf`.</Notice>
      )}
      {Object.entries(needs).map(([path, content]) => (
        <Section
          key={path}
          title={`It needs this in ${path}`}
          aside={<CopyButton look="quiet" aria-label={`Copy ${path}`} text={content} />}
        >
          <Verbatim>{content}</Verbatim>
        </Section>
      ))}
    </Modal>
  );
}
