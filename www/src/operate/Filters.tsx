import { Search } from "lucide-react";
import { useState } from "react";
import type { Query } from "../shell/route.ts";
import { Button, Field, Select } from "../ui/controls.tsx";
import { Form } from "../ui/Form.tsx";
import { useAddress } from "./address.ts";

interface Filter {
  label: string;
  /** Makes it a menu. The first is what it is without a value. */
  options?: readonly (readonly [string, string])[];
  /** The names that it is likely to take. */
  suggestions?: string[];
  type?: "date";
}

/** By query parameter. */
export type FilterFields = Record<string, Filter>;

export const anyOf = (values: string[]) => ["", ...values].map((value) => [value, value || "Any"] as const);

export const days: FilterFields = {
  from: { label: "From (UTC)", type: "date" },
  to: { label: "To (UTC)", type: "date" },
};

/** The gateway matches names exactly, and people do not type them so. */
function spelled(typed: string, names: string[] = []): string {
  const plain = (name: string) => name.trim().toLowerCase().replaceAll(" ", "_");
  if (names.includes(typed)) return typed;
  return names.find((name) => plain(name) === plain(typed)) ?? typed.trim();
}

/** A menu applies at once; typed text applies on Enter. */
export function Filters({ fields }: { fields: FilterFields }) {
  const { filters, go } = useAddress();
  const applied = JSON.stringify(filters);
  const [edit, setEdit] = useState<{ of: string; typed: Query }>();
  const typed = edit?.of === applied ? edit.typed : filters;
  function apply(query: Query) {
    setEdit(undefined);
    go(
      Object.fromEntries(
        Object.entries(query).map(([name, value]) => [name, spelled(value, fields[name]?.suggestions)]),
      ),
    );
  }
  return (
    <Form className="fields filters" onSubmit={() => apply(typed)}>
      {Object.entries(fields).map(([name, { options, ...field }]) =>
        options ? (
          <Select
            key={name}
            label={field.label}
            value={typed[name] ?? ""}
            options={options}
            onChange={(value) => apply({ ...typed, [name]: value })}
          />
        ) : (
          <Field
            key={name}
            {...field}
            value={typed[name] ?? ""}
            placeholder="Any"
            onChange={(value) => setEdit({ of: applied, typed: { ...typed, [name]: value } })}
          />
        ),
      )}
      <Button type="submit" icon={Search}>
        Filter
      </Button>
    </Form>
  );
}
