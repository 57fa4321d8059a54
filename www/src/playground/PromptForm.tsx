import { Plus, X } from "lucide-react";
import { ToggleButton } from "react-aria-components";
import { Button, Field, IconButton, Segments, Select } from "../ui/controls.tsx";
import { Editor, type Fault } from "../ui/Editor.tsx";
import { Section } from "../ui/layout.tsx";
import { Notice } from "../ui/states.tsx";
import { add, change, type DraftMessage, type Reading, remove, useDraft, type Variable } from "./draft.ts";
import { missingVariable, type Preview } from "./preview.ts";

const roles = [
  ["system", "System"],
  ["user", "User"],
  ["assistant", "Assistant"],
] as const;
const outputTypes = [
  ["string", "Text"],
  ["object", "Object"],
  ["number", "Number"],
  ["boolean", "Boolean"],
  ["date", "Date"],
] as const;
const shapes = [
  ["schema", "JSON Schema"],
  ["example", "Example"],
  ["any", "Any JSON"],
] as const;
const efforts = (["", "none", "minimal", "low", "medium", "high", "xhigh", "max"] as const).map(
  (effort) => [effort, effort || "Default"] as const,
);

const addVariable = (name: string) => add("variables", { name, value: "", isJson: false });

function MessageBox({
  message,
  number,
  faults,
}: {
  message: DraftMessage;
  number: number;
  faults?: Fault[];
}) {
  const { id, role, template } = message;
  const fault = faults?.[0];
  const missing = fault && missingVariable(fault);
  const isDeclared = useDraft(({ variables }) => variables.some(({ name }) => name.trim() === missing));
  const fix = missing && !isDeclared && <Button onPress={() => addVariable(missing)}>Add {missing}</Button>;
  return (
    <div className="box">
      <div className="box-head">
        <Select
          label={`Role of message ${number}`}
          bare
          value={role}
          options={roles}
          onChange={(role) => change("messages", id, { role })}
        />
        <IconButton label={`Remove message ${number}`} icon={X} onPress={() => remove("messages", id)} />
      </div>
      <Editor
        label={`Message ${number}`}
        language="jinja"
        placeholder="Write a prompt, with {{ variables }}"
        value={template}
        faults={faults}
        onChange={(template) => change("messages", id, { template })}
      />
      {fault && (
        <Notice tone="bad" action={fix}>
          {fault.line ? `Line ${fault.line}: ${fault.message}` : fault.message}
        </Notice>
      )}
    </div>
  );
}

function VariableBox({ variable, number, fault }: { variable: Variable; number: number; fault?: string }) {
  const { id, name, value, isJson } = variable;
  const title = name || `variable ${number}`;
  return (
    <div className="box">
      <div className="box-head">
        <Field
          label={`Name of variable ${number}`}
          bare
          placeholder="name"
          value={name}
          onChange={(name) => change("variables", id, { name })}
        />
        <ToggleButton
          className="button quiet toggle"
          aria-label={`Read ${title} as JSON`}
          isSelected={isJson}
          onChange={(isJson) => change("variables", id, { isJson })}
        >
          JSON
        </ToggleButton>
        <IconButton label={`Remove ${title}`} icon={X} onPress={() => remove("variables", id)} />
      </div>
      <Editor
        label={`Value of ${title}`}
        language={isJson ? "json" : "text"}
        placeholder="Value"
        value={value}
        onChange={(value) => change("variables", id, { value })}
      />
      {fault && <Notice tone="bad">{fault}</Notice>}
    </div>
  );
}

function Output({ fault }: { fault?: string }) {
  const draft = useDraft();
  const { outputType, shape } = draft;
  const type = (
    <Select
      label="Output type"
      bare
      value={outputType}
      options={outputTypes}
      onChange={(outputType) => useDraft.setState({ outputType })}
    />
  );
  return (
    <Section title="Output" aside={type}>
      {outputType === "object" && (
        <Segments
          label="Shape"
          value={shape}
          options={shapes}
          onChange={(shape) => useDraft.setState({ shape })}
        />
      )}
      {outputType === "object" && shape !== "any" && (
        <div className="box">
          <Editor
            key={shape}
            label={`Output ${shape}`}
            language="json"
            placeholder={
              shape === "schema" ? '{ "type": "object" }' : '{ "name:string": "", "tags:[1+]": [""] }'
            }
            value={draft[shape]}
            onChange={(text) => useDraft.setState({ [shape]: text })}
          />
          {fault && <Notice tone="bad">{fault}</Notice>}
        </div>
      )}
    </Section>
  );
}

export function PromptForm({ reading, preview }: { reading: Reading; preview?: Preview }) {
  const { messages, variables, temperature, maxTokens, effort } = useDraft();
  const role = messages.at(-1)?.role === "user" ? "assistant" : "user";
  const adder = (noun: string, onPress: () => void) => (
    <Button look="quiet" icon={Plus} aria-label={`Add ${noun}`} onPress={onPress}>
      Add
    </Button>
  );
  return (
    <>
      <Section title="Messages" aside={adder("a message", () => add("messages", { role, template: "" }))}>
        {messages.map((message, index) => (
          <MessageBox
            key={message.id}
            message={message}
            number={index + 1}
            faults={preview?.faults.get(message.id)}
          />
        ))}
      </Section>
      <Section title="Variables" aside={adder("a variable", () => addVariable(""))}>
        {variables.map((variable, index) => (
          <VariableBox
            key={variable.id}
            variable={variable}
            number={index + 1}
            fault={reading.faults.get(variable.id)}
          />
        ))}
      </Section>
      <Output fault={reading.faults.get("shape")} />
      <Section title="Parameters">
        <div className="fields">
          <Field
            label="Temperature"
            type="number"
            min={0}
            step={0.1}
            placeholder="Default"
            value={temperature}
            onChange={(temperature) => useDraft.setState({ temperature })}
          />
          <Field
            label="Max tokens"
            type="number"
            min={1}
            placeholder="Default"
            value={maxTokens}
            onChange={(maxTokens) => useDraft.setState({ maxTokens })}
          />
          <Select
            label="Effort"
            value={effort}
            options={efforts}
            onChange={(effort) => useDraft.setState({ effort })}
          />
        </div>
      </Section>
    </>
  );
}
