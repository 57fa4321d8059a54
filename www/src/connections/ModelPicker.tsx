import { ChevronsUpDown } from "lucide-react";
import { useEffect, useMemo, useState } from "react";
import { Button, ComboBox, Group, Input, ListBox, ListBoxItem, Popover } from "react-aria-components";
import { vendorOf } from "./catalog.ts";
import { useModelNames } from "./models.ts";
import { localPresets, usePlaces } from "./places.ts";
import { askForModels } from "./servers.ts";

const MOST_SUGGESTIONS = 60;

interface ModelPickerProps {
  label: string;
  placeholder?: string;
  value: string;
  onChange(model: string): void;
}

export function ModelPicker({ label, placeholder = "vendor/model", value, onChange }: ModelPickerProps) {
  const names = useModelNames();
  const { endpoints } = usePlaces();
  const [isOpen, setOpen] = useState(false);
  const [isBrowsing, setBrowsing] = useState(false);
  // The user's own endpoints are always asked what they have, and a server such as Ollama once it is named.
  const preset = localPresets.find(({ name }) => name === vendorOf(value));
  useEffect(() => {
    if (!isOpen) return;
    for (const server of preset ? [...endpoints, preset] : endpoints) askForModels(server);
  }, [isOpen, endpoints, preset]);
  const suggestions = useMemo(() => {
    const terms = isBrowsing ? [] : value.toLowerCase().split(/\s+/);
    return names
      .filter((model) => terms.every((term) => model.toLowerCase().includes(term)))
      .slice(0, MOST_SUGGESTIONS)
      .map((id) => ({ id }));
  }, [names, value, isBrowsing]);

  return (
    <ComboBox
      aria-label={label}
      allowsCustomValue
      allowsEmptyCollection
      items={suggestions}
      inputValue={value}
      onInputChange={(text) => {
        setBrowsing(false);
        onChange(text);
      }}
      onOpenChange={(isOpen, trigger) => {
        setOpen(isOpen);
        setBrowsing(isOpen && trigger === "manual");
      }}
    >
      <Group className="picker">
        <Input placeholder={placeholder} spellCheck={false} />
        <Button>
          <ChevronsUpDown />
        </Button>
      </Group>
      <Popover placement="bottom start">
        <ListBox<{ id: string }>
          className="suggestions"
          renderEmptyState={() => <p className="muted">Not listed, but any vendor/model can be used.</p>}
        >
          {({ id }) => <ListBoxItem>{id}</ListBoxItem>}
        </ListBox>
      </Popover>
    </ComboBox>
  );
}
