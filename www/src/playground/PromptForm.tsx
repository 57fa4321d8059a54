import { Plus, X } from "lucide-react";
import { type ReactNode, useMemo, useState } from "react";
import { ToggleButton } from "react-aria-components";
import { Button, Field, IconButton, Segments, Select } from "../ui/controls.tsx";
import { Editor, type EditorProps, type Fault } from "../ui/Editor.tsx";
import { Fold, Section } from "../ui/layout.tsx";
import { Notice } from "../ui/states.tsx";
import { add, change, type DraftMessage, prompts, remove, useDraft, type Variable } from "./draft.ts";
import { missingVariable } from "./preview.ts";
import type { Faults } from "./reading.ts";

const roles = [
  ["system", "System"],
  ["user", "User"],
  ["assistant", "Assistant"],
] as const;
const rolesOfLone = [...roles, ["none", "No role"]] as const;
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

/** An editor with its fault underlined, and explained beneath it. */
function Checked({ fault, fix, ...editor }: EditorProps & { fault?: Fault; fix?: ReactNode }) {
  const faults = useMemo(() => (fault ? [fault] : []), [fault]);
  return (
    <>
      <Editor {...editor} faults={faults} />
      {fault && (
        <Notice tone="bad" action={fix}>
          {fault.message}
        </Notice>
      )}
    </>
  );
}

function MessageBox({ message, number, fault }: { message: DraftMessage; number: number; fault?: Fault }) {
  const { id, role, template } = message;
  const { messages, variables } = useDraft();
  const missing = fault && missingVariable(fault);
  const isDeclared = variables.some(({ name }) => name.trim() === missing);
  const fix = missing && !isDeclared && <Button onPress={() => addVariable(missing)}>Add {missing}</Button>;
  return (
    <div className="box">
      <div className="box-head">
        <Select
          label={`Role of message ${number}`}
          bare
          value={role}
          options={messages.length === 1 || role === "none" ? rolesOfLone : roles}
          onChange={(role) => change("messages", id, { role })}
        />
        <IconButton label={`Remove message ${number}`} icon={X} onPress={() => remove("messages", id)} />
      </div>
      <Checked
        label={`Message ${number}`}
        language="jinja"
        placeholder="Write a prompt, with {{ variables }}"
        value={template}
        fault={fault}
        fix={fix}
        onChange={(template) => change("messages", id, { template })}
      />
    </div>
  );
}

function VariableBox({ variable, number, fault }: { variable: Variable; number: number; fault?: Fault }) {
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
      <Checked
        fault={fault}
        label={`Value of ${title}`}
        language={isJson ? "json" : "text"}
        placeholder="Value"
        value={value}
        onChange={(value) => change("variables", id, { value })}
      />
    </div>
  );
}

function Output({ fault }: { fault?: Fault }) {
  const draft = useDraft();
  const { outputType, shape } = draft;
  const type = (
    <Select
      label="Output type"
      bare
      value={outputType}
      options={outputTypes}
      onChange={(outputType) => prompts.edit({ outputType })}
    />
  );
  return (
    <Section title="Output" aside={type}>
      {outputType === "object" && (
        <Segments
          label="Shape"
          value={shape}
          options={shapes}
          onChange={(shape) => prompts.edit({ shape })}
        />
      )}
      {outputType === "object" && shape !== "any" && (
        <div className="box">
          <Checked
            key={shape}
            fault={fault}
            label={`Output ${shape}`}
            language="json"
            placeholder={
              shape === "schema" ? '{ "type": "object" }' : '{ "name:string": "", "tags:[1+]": [""] }'
            }
            value={draft[shape]}
            onChange={(text) => prompts.edit({ [shape]: text })}
          />
        </div>
      )}
    </Section>
  );
}

function Parameters({ faults }: { faults: Faults }) {
  const { temperature, maxTokens, effort, settings } = useDraft();
  const [hadSettings] = useState(settings !== "");
  return (
    <Section title="Parameters">
      <div className="fields">
        <Field
          label="Temperature"
          aria-invalid={faults.has("temperature")}
          type="number"
          min={0}
          step={0.1}
          placeholder="Default"
          value={temperature}
          onChange={(temperature) => prompts.edit({ temperature })}
        />
        <Field
          label="Max tokens"
          aria-invalid={faults.has("maxTokens")}
          type="number"
          min={1}
          placeholder="Default"
          value={maxTokens}
          onChange={(maxTokens) => prompts.edit({ maxTokens })}
        />
        <Select
          label="Effort"
          value={effort}
          options={efforts}
          onChange={(effort) => prompts.edit({ effort })}
        />
      </div>
      {(["temperature", "maxTokens", "effort"] as const).map((place) => {
        const fault = faults.get(place);
        return (
          fault && (
            <Notice key={place} tone="bad">
              {fault.message}
            </Notice>
          )
        );
      })}
      <Fold title="More settings" open={hadSettings}>
        <div className="box">
          <Checked
            label="More settings"
            language="json"
            placeholder='{ "topP": 0.9, "maxRetries": 1 }'
            value={settings}
            fault={faults.get("settings")}
            onChange={(settings) => prompts.edit({ settings })}
          />
        </div>
      </Fold>
    </Section>
  );
}

export function PromptForm({ faults }: { faults: Faults }) {
  const { messages, variables } = useDraft();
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
            fault={faults.get(`message ${message.id}`)}
          />
        ))}
      </Section>
      <Section title="Variables" aside={adder("a variable", () => addVariable(""))}>
        {variables.map((variable, index) => (
          <VariableBox
            key={variable.id}
            variable={variable}
            number={index + 1}
            fault={faults.get(`variable ${variable.id}`)}
          />
        ))}
      </Section>
      <Output fault={faults.get("shape")} />
      <Parameters faults={faults} />
    </>
  );
}
