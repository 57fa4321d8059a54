import { Search } from "lucide-react";
import { useState } from "react";
import { Button, Field, Select } from "../ui/controls.tsx";
import { Form } from "../ui/Form.tsx";
import type { Query } from "./admin.ts";

interface FiltersProps {
  /** By query parameter: a label, and for a menu its options. */
  fields: Record<string, [label: string, options?: string[]]>;
  onChange(query: Query): void;
}

/** A menu applies at once; typed text applies on Enter. */
export function Filters({ fields, onChange }: FiltersProps) {
  const [typed, setTyped] = useState<Query>({});
  const apply = (query: Query) =>
    onChange(Object.fromEntries(Object.entries(query).map(([name, value]) => [name, value.trim()])));
  return (
    <Form className="fields filters" onSubmit={() => apply(typed)}>
      {Object.entries(fields).map(([name, [label, options]]) => {
        const shared = { label, value: typed[name] ?? "" };
        function change(value: string) {
          setTyped({ ...typed, [name]: value });
          if (options) apply({ ...typed, [name]: value });
        }
        return options ? (
          <Select
            key={name}
            {...shared}
            options={["", ...options].map((value) => [value, value || "Any"])}
            onChange={change}
          />
        ) : (
          <Field
            key={name}
            {...shared}
            type={name === "from" || name === "to" ? "date" : "text"}
            placeholder="Any"
            onChange={change}
          />
        );
      })}
      <Button type="submit" icon={Search}>
        Filter
      </Button>
    </Form>
  );
}

export const days = { from: ["From (UTC)"], to: ["To (UTC)"] } satisfies FiltersProps["fields"];
