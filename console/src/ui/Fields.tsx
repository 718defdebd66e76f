import { useId, type ComponentProps, type ReactNode } from "react";

interface Common<T> {
  label: string;
  /** Shows no label, where the neighbours make the meaning plain. */
  bare?: boolean;
  hint?: ReactNode;
  value: T;
  onChange: (value: T) => void;
}

type Own<Tag extends "input" | "select" | "textarea", T> = Common<T> & Omit<ComponentProps<Tag>, "value" | "onChange">;

function Field({
  label,
  bare,
  hint,
  children,
}: Pick<Common<never>, "label" | "bare" | "hint"> & {
  children: (ids: { id: string; "aria-describedby"?: string }) => ReactNode;
}) {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id} className={bare ? "unseen" : undefined}>
        {label}
      </label>
      {children({ id, "aria-describedby": hint ? `${id}-hint` : undefined })}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

export function Input({ label, bare, hint, onChange, ...rest }: Own<"input", string>) {
  return (
    <Field {...{ label, bare, hint }}>
      {(ids) => (
        <input
          autoComplete="off"
          autoCapitalize="off"
          spellCheck={false}
          onChange={(event) => onChange(event.target.value)}
          {...ids}
          {...rest}
        />
      )}
    </Field>
  );
}

export function TextArea({ label, bare, hint, onChange, ...rest }: Own<"textarea", string>) {
  return (
    <Field {...{ label, bare, hint }}>
      {(ids) => (
        <textarea rows={6} spellCheck={false} onChange={(event) => onChange(event.target.value)} {...ids} {...rest} />
      )}
    </Field>
  );
}

export function Select({
  label,
  bare,
  hint,
  onChange,
  options,
  ...rest
}: Own<"select", string> & { options: (readonly [value: string, text: string])[] }) {
  // A value from the URL or the YAML must not pass for the first option.
  const all = options.some(([value]) => value === rest.value) ? options : [...options, [rest.value, rest.value]];
  return (
    <Field {...{ label, bare, hint }}>
      {(ids) => (
        <select onChange={(event) => onChange(event.target.value)} {...ids} {...rest}>
          {all.map(([value, text]) => (
            <option key={value} value={value}>
              {text}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

export function Checkbox({ label, value, onChange }: Common<boolean>) {
  return (
    <label className="checkbox">
      <input type="checkbox" checked={value} onChange={(event) => onChange(event.target.checked)} />
      {label}
    </label>
  );
}
