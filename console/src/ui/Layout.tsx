import { Children, useDeferredValue, useEffect, type ReactNode } from "react";
import { moment, relative } from "../lib/format";
import { useNow } from "../lib/hooks";
import type { Tone } from "./Badge";

interface Titled {
  title: string;
  about?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
  className?: string;
}

export function useTitle(title: string) {
  useEffect(() => {
    document.title = `${title} · Hookweir`;
  }, [title]);
}

export function Page({ title, about, actions, className = "", children }: Titled) {
  useTitle(title);
  return (
    <div className={`page ${className}`}>
      <header className="row wrap">
        <div className="grow">
          <h1>{title}</h1>
          {about && <p className="muted">{about}</p>}
        </div>
        {actions}
      </header>
      {children}
    </div>
  );
}

export function Card({ title, about, actions, className = "", children }: Titled) {
  return (
    <section className={`card ${className}`}>
      <header className="row wrap">
        <div className="grow">
          <h2>{title}</h2>
          {about && <p className="muted">{about}</p>}
        </div>
        {actions}
      </header>
      {children}
    </section>
  );
}

export function Table({ label, columns, children }: { label: string; columns: string[]; children: ReactNode }) {
  // The first screenful is painted before the rest is rendered.
  const rows = Children.toArray(children).slice(0, useDeferredValue(Infinity, 30));
  // On a phone each row is a card, whose cells take their captions from these.
  const captions = Object.fromEntries(columns.map((name, at) => [`--column-${at + 1}`, JSON.stringify(name)]));
  return (
    <div className="table" role="group" aria-label={label} tabIndex={0} style={captions}>
      <table>
        <thead>
          <tr>
            {columns.map((name) => (
              <th key={name}>{name || <span className="unseen">Actions</span>}</th>
            ))}
          </tr>
        </thead>
        <tbody>{rows}</tbody>
      </table>
    </div>
  );
}

export function Facts({ of }: { of: [string, ReactNode][] }) {
  return (
    <dl className="facts">
      {of
        .filter(([, value]) => value != null && value !== false)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

export function Meter({ share, label, tone = "info" }: { share: number; label: string; tone?: Tone }) {
  const filled = Math.min(100, share * 100);
  return (
    <div className={`meter ${tone}`} role="progressbar" aria-label={label} aria-valuenow={Math.round(filled)}>
      <i style={{ width: `${filled}%` }} />
    </div>
  );
}

export function Ago({ time }: { time: string }) {
  return (
    <time dateTime={time} title={moment(time)}>
      {relative(time, useNow(1000))}
    </time>
  );
}

export function Segments<T extends string>({
  label,
  value,
  options,
  onChange,
}: {
  label: string;
  value: T;
  options: Record<T, string>;
  onChange: (value: T) => void;
}) {
  return (
    <div className="segments" role="group" aria-label={label}>
      {(Object.keys(options) as T[]).map((key) => (
        <button key={key} type="button" aria-pressed={key === value} onClick={() => onChange(key)}>
          {options[key]}
        </button>
      ))}
    </div>
  );
}

export function Diff({ text }: { text: string }) {
  const kind = (line: string) => ({ "+": "good", "-": "bad", "@": "muted" })[line.charAt(0)];
  return (
    <pre className="diff">
      {text
        .trimEnd()
        .split("\n")
        .map((line, at) => (
          <div key={at} className={kind(line)}>
            {line || " "}
          </div>
        ))}
    </pre>
  );
}
