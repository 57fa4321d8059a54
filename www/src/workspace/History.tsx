import { History as HistoryIcon } from "lucide-react";
import { useState } from "react";
import { Button, Select } from "../ui/controls.tsx";
import { localTime } from "../ui/format.ts";
import { Section, Verbatim } from "../ui/layout.tsx";
import { Modal } from "../ui/Modal.tsx";
import { useSettled } from "../ui/settled.ts";
import { Empty, Loading } from "../ui/states.tsx";
import type { Named } from "./item.ts";
import type { Library } from "./library.ts";

const LONGEST_SHOWN = 20_000;

interface HistoryProps<Content extends Named> {
  library: Library<Content>;
  /** The content as texts to read, by title. */
  textsOf(content: Content): Record<string, string>;
  onClose(): void;
}

export function History<Content extends Named>({ library, textsOf, onClose }: HistoryProps<Content>) {
  const content = library.useLibrary((state) => state.content);
  const versions = useSettled(library.versions);
  const [chosen, choose] = useState("0");
  const version = versions?.[Number(chosen)];
  const now = textsOf(content);
  const then = version ? textsOf(version.content) : now;
  const changed = Object.keys({ ...then, ...now }).filter((title) => then[title] !== now[title]);
  function restore() {
    if (version) library.edit(version.content, "restoring a version");
    onClose();
  }
  const footer = version && (
    <>
      <p className="muted">What you have now stays in the history.</p>
      <Button look="primary" onPress={restore}>
        Restore
      </Button>
    </>
  );
  return (
    <Modal title={`History of ${content.name}`} footer={footer} onClose={onClose}>
      {!versions && <Loading>Reading the history</Loading>}
      {versions?.length === 0 && (
        <Empty icon={HistoryIcon} title="No earlier versions">
          <p>One is kept each minute while you edit, and before anything is removed or replaced.</p>
        </Empty>
      )}
      {version && (
        <Select
          label="Version"
          value={chosen}
          options={versions.map(({ at, before }, index) => [
            String(index),
            `${localTime(at)}, before ${before}`,
          ])}
          onChange={choose}
        />
      )}
      {version && changed.length === 0 && <p className="muted">It reads the same as what you have now.</p>}
      {changed.map((title) => (
        <Section key={title} title={title}>
          <div className="tiles halves">
            {Object.entries({ Then: then[title], Now: now[title] }).map(([when, text]) => (
              <div key={when}>
                <small>{when}</small>
                <Verbatim>{text?.slice(0, LONGEST_SHOWN) ?? "(not there)"}</Verbatim>
              </div>
            ))}
          </div>
        </Section>
      ))}
    </Modal>
  );
}
