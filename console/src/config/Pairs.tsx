import { Plus, X } from "lucide-react";
import type { ReactNode } from "react";
import { Button } from "../ui/Button";
import { Typing, useEditing } from "./Bound";
import type { Path, Value } from "./draft";
import { freeName } from "./route";

interface Props {
  path: Path;
  title: string;
  /** What one row is called. */
  noun: string;
  sign: string;
  fresh: [key: string, value: Value];
  value: (path: Path, label: string) => ReactNode;
}

/** Edits a map, row by row. */
export function Pairs({ path, title, noun, sign, fresh, value }: Props) {
  const { draft, change } = useEditing();
  const keys = draft.keys(path);
  return (
    <div className="stack tight">
      <div className="row">
        <h3 className="grow">{title}</h3>
        <Button
          look="quiet"
          icon={Plus}
          label={`Add a ${noun}`}
          onClick={() => change(draft.set([...path, freeName(fresh[0], keys)], fresh[1]))}
        />
      </div>
      {keys.map((key, at) => (
        <div key={`${at} of ${keys.length}`} className="pair-row">
          <Typing
            bare
            className="mono"
            label={`Name of ${noun} ${at + 1}`}
            value={key}
            onChange={(name) =>
              name && !keys.includes(name) && change(draft.rename([...path, key], name), [...path, at])
            }
          />
          <span className="muted" aria-hidden>
            {sign}
          </span>
          {value([...path, key], `Value of ${noun} ${at + 1}`)}
          <Button
            look="quiet"
            icon={X}
            label={`Remove ${noun} ${at + 1}`}
            onClick={() => change(draft.setOrDrop([...path, key], undefined))}
          />
        </div>
      ))}
    </div>
  );
}
