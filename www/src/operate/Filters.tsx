import type { Page, RunRecord } from "fairlead";
import { Search } from "lucide-react";
import { useRef, useState } from "react";
import { flushSync } from "react-dom";
import type { Query } from "../shell/route.ts";
import { Button, Field, Select } from "../ui/controls.tsx";
import { Form, type FormHandle } from "../ui/Form.tsx";
import { useAddress } from "./address.ts";
import { useReply } from "./admin.ts";
import { describeTags, isTag, readTags, tagsIn } from "./attribution.ts";
import { useBudgetNames } from "./budgets/names.ts";

interface Filter {
  label: string;
  /** Makes it a menu. The first is what it is without a value. */
  options?: readonly (readonly [string, string])[];
  /** The names that it is likely to take. */
  suggestions?: string[];
  /** The suggestions are only some of the names, so another spelling may be another name. */
  isExact?: boolean;
  placeholder?: string;
  type?: "date";
}

/** By query parameter, except that `tags` is one field for every `tag:KEY`. */
export type FilterFields = Record<string, Filter>;

export const anyOf = (values: string[]) => ["", ...values].map((value) => [value, value || "Any"] as const);

export const days: FilterFields = {
  from: { label: "From (UTC)", type: "date" },
  to: { label: "To (UTC)", type: "date" },
};

const distinct = (names: string[]) => [...new Set(names)].sort();

/** The gateway keeps no list of users or tags, so those of its latest runs are suggested. */
export function useAttributionFilters() {
  const runs = useReply<Page<RunRecord>>("/runs", { topLevel: "true" }).data?.data ?? [];
  const tags = runs.flatMap((run) => Object.entries(run.tags ?? {}));
  const fields = {
    user: { label: "User", suggestions: distinct(runs.flatMap(({ user }) => user?.id ?? [])), isExact: true },
    budget: { label: "Budget", suggestions: useBudgetNames() },
    tags: {
      label: "Tags",
      placeholder: "key=value",
      suggestions: distinct(tags.map((tag) => tag.join("="))),
    },
  } satisfies FilterFields;
  return { fields, tagKeys: distinct(tags.map(([key]) => key)) };
}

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
  const form = useRef<FormHandle>(null);
  const typed: Query =
    edit?.of === applied ? edit.typed : { ...filters, tags: describeTags(tagsIn(filters)) };
  const change = (name: string, value: string) =>
    setEdit({ of: applied, typed: { ...typed, [name]: value } });
  function choose(name: string, value: string) {
    flushSync(() => change(name, value));
    form.current?.submit();
  }
  function apply() {
    const { tags = "", ...rest } = typed;
    const named = Object.entries(rest)
      .filter(([name]) => !isTag(name))
      .map(([name, value]) => [name, spelled(value, fields[name]?.isExact ? [] : fields[name]?.suggestions)]);
    go({ ...Object.fromEntries(named), ...readTags(tags) });
    setEdit(undefined);
  }
  return (
    <Form ref={form} className="fields filters" onSubmit={apply}>
      {Object.entries(fields).map(([name, { options, isExact: _, ...field }]) =>
        options ? (
          <Select
            key={name}
            label={field.label}
            value={typed[name] ?? ""}
            options={options}
            onChange={(value) => choose(name, value)}
          />
        ) : (
          <Field
            key={name}
            placeholder="Any"
            {...field}
            value={typed[name] ?? ""}
            onChange={(value) => change(name, value)}
          />
        ),
      )}
      <Button type="submit" icon={Search}>
        Filter
      </Button>
    </Form>
  );
}
