import { Check, Copy, type LucideIcon } from "lucide-react";
import { type ComponentProps, type MouseEvent, type ReactNode, useId, useState } from "react";
import * as Aria from "react-aria-components";

interface ButtonProps extends Omit<Aria.ButtonProps, "children" | "className"> {
  look?: "plain" | "primary" | "quiet" | "danger";
  icon?: LucideIcon;
  children?: ReactNode;
}

export function Button({ look = "plain", icon: Icon, children, ...rest }: ButtonProps) {
  return (
    <Aria.Button className={`button ${look}`} {...rest}>
      {Icon && <Icon />}
      {children}
    </Aria.Button>
  );
}

/** For a button that takes the place of another, where the second half of a double click would land. */
export const onFirstClick = (act: () => void) => (event: MouseEvent<Element>) => {
  if (event.detail < 2) act();
};

export function IconButton({
  label,
  icon: Icon,
  ...rest
}: ButtonProps & { label: string; icon: LucideIcon }) {
  return (
    <Aria.TooltipTrigger delay={600}>
      <Aria.Button className="button quiet square" aria-label={label} {...rest}>
        <Icon />
      </Aria.Button>
      <Aria.Tooltip offset={6}>{label}</Aria.Tooltip>
    </Aria.TooltipTrigger>
  );
}

export function CopyButton({ text, ...rest }: ButtonProps & { text: string }) {
  const [copied, setCopied] = useState<{ text: string; worked: boolean }>();
  const outcome = copied?.text === text ? copied : undefined;
  const write = async () => navigator.clipboard.writeText(text);
  const copy = () =>
    write().then(
      () => setCopied({ text, worked: true }),
      () => setCopied({ text, worked: false }),
    );
  return (
    <Button look="primary" icon={outcome?.worked ? Check : Copy} onPress={copy} {...rest}>
      <span aria-live="polite">
        {outcome ? (outcome.worked ? "Copied" : "Blocked: copy by hand") : "Copy"}
      </span>
    </Button>
  );
}

interface Labelled {
  label: string;
  /** The label is only for screen readers. */
  bare?: boolean;
}

interface FieldProps extends Labelled, Omit<ComponentProps<"input">, "onChange"> {
  /** Offered while typing. Any other text is allowed too. */
  suggestions?: readonly string[];
  onChange?(value: string): void;
}

export function Field({ label, bare, suggestions, onChange, ...rest }: FieldProps) {
  const listId = useId();
  return (
    <>
      <label className="field">
        <span className={bare ? "unseen" : undefined}>{label}</span>
        <input
          autoComplete="off"
          spellCheck={false}
          list={suggestions && listId}
          onChange={(event) => onChange?.(event.target.value)}
          {...rest}
        />
      </label>
      {suggestions && (
        <datalist id={listId}>
          {suggestions.map((text) => (
            <option key={text} value={text} />
          ))}
        </datalist>
      )}
    </>
  );
}

interface CheckboxProps {
  label: string;
  value: boolean;
  onChange(value: boolean): void;
}

export function Checkbox({ label, value, onChange }: CheckboxProps) {
  return (
    <label className="row muted">
      <input type="checkbox" checked={value} onChange={(event) => onChange(event.target.checked)} />
      {label}
    </label>
  );
}

interface ChoiceProps<Value extends string> extends Labelled {
  value: Value;
  options: readonly (readonly [Value, string])[];
  onChange(value: NoInfer<Value>): void;
}

export function Select<Value extends string>({ label, bare, value, options, onChange }: ChoiceProps<Value>) {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id} className={bare ? "unseen" : undefined}>
        {label}
      </label>
      <select id={id} value={value} onChange={(event) => onChange(event.target.value as Value)}>
        {options.map(([value, text]) => (
          <option key={value} value={value}>
            {text}
          </option>
        ))}
      </select>
    </div>
  );
}

export function Segments<Value extends string>({ label, value, options, onChange }: ChoiceProps<Value>) {
  return (
    <Aria.ToggleButtonGroup
      className="segments"
      aria-label={label}
      selectedKeys={[value]}
      disallowEmptySelection
    >
      {options.map(([value, text]) => (
        <Aria.ToggleButton key={value} id={value} onPress={() => onChange(value)}>
          {text}
        </Aria.ToggleButton>
      ))}
    </Aria.ToggleButtonGroup>
  );
}

export type Action = readonly [text: string, act: () => void];

interface ActionMenuProps {
  children: ReactNode;
  actions: readonly Action[];
}

/** `children` is the button that opens it. */
export function ActionMenu({ children, actions }: ActionMenuProps) {
  return (
    <Aria.MenuTrigger>
      {children}
      <Aria.Popover placement="bottom end">
        <Aria.Menu>
          {actions.map(([text, action]) => (
            <Aria.MenuItem key={text} onAction={action}>
              {text}
            </Aria.MenuItem>
          ))}
        </Aria.Menu>
      </Aria.Popover>
    </Aria.MenuTrigger>
  );
}
