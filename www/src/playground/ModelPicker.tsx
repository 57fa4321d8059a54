import { ChevronsUpDown } from "lucide-react";
import { useMemo, useState } from "react";
import { Button, ComboBox, Group, Input, ListBox, ListBoxItem, Popover } from "react-aria-components";
import { vendorOf } from "../connections/catalog.ts";
import { useGatewayModels } from "../connections/gateway.ts";
import { useKeys } from "../connections/keys.ts";
import { hostedVendors } from "../connections/places.ts";
import { scriptedModels } from "../connections/scripted.ts";
import { useSettled } from "../ui/settled.ts";

const MOST_SUGGESTIONS = 60;

/** The chat models of the engine's price table, whose rows stand under `[vendor vendor]` headings. */
async function pricedModels(): Promise<string[]> {
  const { default: table } = await import("../../../data/prices.tsv?raw");
  let vendors: string[] = [];
  return table.split("\n").flatMap((line) => {
    if (line.startsWith("[")) vendors = hostedVendors.filter((name) => line.split(/[[\] ]/).includes(name));
    const [names = "", kind] = line.split("\t");
    return kind === "chat"
      ? vendors.flatMap((vendor) => names.split(" ").map((name) => `${vendor}/${name}`))
      : [];
  });
}

interface ModelPickerProps {
  label: string;
  value: string;
  onChange(model: string): void;
}

export function ModelPicker({ label, value, onChange }: ModelPickerProps) {
  const priced = useSettled(pricedModels);
  const keys = useKeys();
  const served = useGatewayModels();
  const [isBrowsing, setBrowsing] = useState(false);
  const suggestions = useMemo(() => {
    const terms = isBrowsing ? [] : value.toLowerCase().split(/\s+/);
    const usable = [...served, ...(priced ?? [])].filter((model) => keys[vendorOf(model)]);
    return [...new Set([...usable, ...scriptedModels, "scripted/echo", ...(priced ?? [])])]
      .filter((model) => terms.every((term) => model.toLowerCase().includes(term)))
      .slice(0, MOST_SUGGESTIONS)
      .map((id) => ({ id }));
  }, [priced, keys, served, value, isBrowsing]);

  return (
    <ComboBox
      aria-label={label}
      allowsCustomValue
      items={suggestions}
      inputValue={value}
      onInputChange={(text) => {
        setBrowsing(false);
        onChange(text);
      }}
      onOpenChange={(isOpen, trigger) => setBrowsing(isOpen && trigger === "manual")}
    >
      <Group className="picker">
        <Input placeholder="vendor/model" spellCheck={false} />
        <Button>
          <ChevronsUpDown />
        </Button>
      </Group>
      <Popover placement="bottom start">
        <ListBox<{ id: string }> className="suggestions">
          {({ id }) => <ListBoxItem>{id}</ListBoxItem>}
        </ListBox>
      </Popover>
    </ComboBox>
  );
}
