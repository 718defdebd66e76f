// Form fields that read and write one place in a draft.

import { createContext, use, useState, type ComponentProps } from "react";
import { Button } from "../ui/Button";
import { Checkbox, Input, Select, TextArea } from "../ui/Fields";
import { isRecord, Num, readList, readValue, showValue, type Draft, type Path } from "./draft";

export interface Editing {
  draft: Draft;
  /** What the server has. */
  saved: Draft;
  /** Edits that follow each other with one `field` are undone together. */
  change: (next: Draft, field?: Path) => void;
}

export const EditingContext = createContext<Editing | null>(null);
export const useEditing = () => use(EditingContext)!;

type InputProps = Omit<ComponentProps<typeof Input>, "value" | "onChange"> & { path: Path };

/** Shows what is being typed, and not its tidied form, until the focus leaves. */
export function Typing({ value, onChange, ...rest }: ComponentProps<typeof Input>) {
  const [typed, setTyped] = useState<string>();
  return (
    <Input
      {...rest}
      value={typed ?? value}
      onBlur={() => setTyped(undefined)}
      onChange={(text) => {
        setTyped(text);
        onChange(text);
      }}
    />
  );
}

/** Empty removes the setting, unless it is to `keep`, and with `nested` an emptied parent. A `list` is written with commas. */
export function TextSetting({
  path,
  as,
  nested,
  keep,
  ...rest
}: InputProps & { as?: "number" | "list"; nested?: boolean; keep?: boolean }) {
  const { draft, change } = useEditing();
  const value =
    as === "list"
      ? draft
          .list(path)
          .map((_, at) => draft.string([...path, at]))
          .join(", ")
      : draft.string(path);
  const write = (text: string) => {
    const read = as === "list" ? readList(text) : as === "number" && /^\d+$/.test(text) ? new Num(text) : text;
    change(draft[nested ? "setOrDrop" : "set"](path, keep || text.trim() ? read : undefined), path);
  };
  return <Typing {...rest} value={value} onChange={write} />;
}

export function ValueSetting({ path, ...rest }: InputProps) {
  const { draft, change } = useEditing();
  return (
    <Typing
      className="mono"
      {...rest}
      value={showValue(draft.get(path))}
      onChange={(text) => change(draft.set(path, readValue(text)), path)}
    />
  );
}

/** A value that may be a long message. */
export function LongValueSetting({
  path,
  optional,
  nested,
  ...rest
}: Omit<ComponentProps<typeof TextArea>, "value" | "onChange"> & { path: Path; optional?: boolean; nested?: boolean }) {
  const { draft, change } = useEditing();
  const [typed, setTyped] = useState<string>();
  return (
    <TextArea
      bare
      className="grows"
      rows={1}
      {...rest}
      value={typed ?? showValue(draft.get(path))}
      onBlur={() => setTyped(undefined)}
      onChange={(text) => {
        setTyped(text);
        change(draft[nested ? "setOrDrop" : "set"](path, optional && !text ? undefined : readValue(text)), path);
      }}
    />
  );
}

/** The first option is the default, which is left out of the config. */
export function ChoiceSetting({
  path,
  ...rest
}: Omit<ComponentProps<typeof Select>, "value" | "onChange"> & { path: Path }) {
  const { draft, change } = useEditing();
  const usual = rest.options[0]?.[0] ?? "";
  return (
    <Select
      {...rest}
      value={draft.string(path) || usual}
      onChange={(value) => change(draft.set(path, value === usual ? undefined : value))}
    />
  );
}

/** A list of some of the options. Whatever else the list holds is offered too, so that it can be removed. */
export function ChoicesSetting({
  path,
  label,
  options,
  name = String,
  keep,
}: {
  path: Path;
  label: string;
  options: string[];
  name?: (option: string) => string;
  keep?: boolean;
}) {
  const { draft, change } = useEditing();
  const chosen = draft.list(path).map((_, at) => draft.string([...path, at]));
  const toggle = (option: string, on: boolean) => {
    const next = on ? [...chosen, option] : chosen.filter((one) => one !== option);
    change(draft.set(path, keep || next.length ? next : undefined));
  };
  return (
    <fieldset className="choices">
      <legend>{label}</legend>
      {[...new Set([...options, ...chosen])].map((option) => (
        <Checkbox
          key={option}
          label={name(option)}
          value={chosen.includes(option)}
          onChange={(on) => toggle(option, on)}
        />
      ))}
    </fieldset>
  );
}

export function FlagSetting({
  path,
  label,
  usual = false,
  nested,
}: {
  path: Path;
  label: string;
  usual?: boolean;
  nested?: boolean;
}) {
  const { draft, change } = useEditing();
  return (
    <Checkbox
      label={label}
      value={(draft.get(path) ?? usual) === true}
      onChange={(on) => change(draft[nested ? "setOrDrop" : "set"](path, on === usual ? undefined : on))}
    />
  );
}

/** A stored secret is never shown. It stays until it is replaced, and comes back if the field is emptied again. */
export function SecretSetting({ path, hint, removable, ...rest }: InputProps & { removable?: boolean }) {
  const { draft, saved, change } = useEditing();
  const before = saved.get(path);
  const current = draft.get(path);
  const first = Array.isArray(before) ? before[0] : before;
  const stored =
    isRecord(first) &&
    Object.entries(first).map(([kind, text]) =>
      kind === "kept" ? showValue(text).replace(/^\*+$/, "Stored") : `${kind}: ${showValue(text)}`,
    )[0];
  const remove = () => change(draft.set(path, undefined));
  return (
    <div className="stack tight grow">
      <Input
        type="password"
        autoComplete="new-password"
        {...rest}
        hint={hint}
        required={rest.required && !(stored && current)}
        placeholder={stored && current ? `${stored} · type to replace` : rest.placeholder}
        value={draft.string(path)}
        onChange={(text) => change(draft.set(path, text || (stored ? before : undefined)), path)}
      />
      {removable && current !== undefined && (
        <div>
          <Button onClick={remove}>Remove {rest.label.toLowerCase()}</Button>
        </div>
      )}
    </div>
  );
}
