import { useMemo, useRef, useState, type ReactNode } from "react";
import { isJson, pieces, prettyLines, rawLines, type Lines } from "../lib/json";
import { CopyButton } from "./Button";
import { Segments } from "./Layout";
import { VirtualList, type ListHandle } from "./VirtualList";

const SMALL = { characters: 30_000, lines: 600 };

function Line({ lines, index, marked }: { lines: Lines; index: number; marked?: boolean }) {
  return (
    <div className={marked ? "line marked" : "line"}>
      {pieces(lines, index).map(({ kind, text }, at) => (
        <span key={at} className={kind}>
          {text}
        </span>
      ))}
    </div>
  );
}

/** The browser's own search cannot see lines that are not rendered, so this brings one. */
function LongText({ lines, label }: { lines: Lines; label: string }) {
  const list = useRef<ListHandle>(null);
  const [found, setFound] = useState<{ at: number; line: number }>();
  const find = (needle: string) => {
    const next = lines.text.indexOf(needle, (found?.at ?? -1) + 1);
    const at = next < 0 ? lines.text.indexOf(needle) : next;
    const line = lines.starts.findLastIndex((start) => start <= at);
    setFound({ at, line });
    if (line >= 0) list.current?.scrollToRow(Math.max(0, line - 4));
  };
  return (
    <>
      <VirtualList
        ref={list}
        label={label}
        className="code"
        length={lines.starts.length}
        rowPx={20}
        row={(index) => <Line key={index} lines={lines} index={index} marked={index === found?.line} />}
      />
      <footer className="row">
        <input
          type="search"
          aria-label={`Find in ${label}`}
          placeholder="Find, then press Enter"
          onChange={() => setFound(undefined)}
          onKeyDown={(event) => event.key === "Enter" && find(event.currentTarget.value)}
        />
        <small role="status">{found && (found.at < 0 ? "Not found" : `Line ${found.line + 1}`)}</small>
      </footer>
    </>
  );
}

/** A body, as text and never as markup, with every digit as it arrived. */
export function Payload({ text, label, actions }: { text: string; label: string; actions?: ReactNode }) {
  const [view, setView] = useState<"pretty" | "raw">("pretty");
  const json = useMemo(() => isJson(text), [text]);
  const lines = useMemo(
    () =>
      json && view === "pretty" ? prettyLines(text) : rawLines(text, text.length > SMALL.characters ? 90 : Infinity),
    [text, json, view],
  );
  return (
    <div className="payload">
      <header className="row">
        <span className="grow">{label}</span>
        {json && (
          <Segments
            label={`View of ${label}`}
            value={view}
            options={{ pretty: "Pretty", raw: "Raw" }}
            onChange={setView}
          />
        )}
        {actions}
        <CopyButton look="quiet" label={`Copy ${label}`} text={() => text} />
      </header>
      {text.length > SMALL.characters || lines.starts.length > SMALL.lines ? (
        <LongText key={view} lines={lines} label={label} />
      ) : (
        <div className="code" role="group" aria-label={label} tabIndex={0}>
          {text ? (
            lines.starts.map((_, index) => <Line key={index} lines={lines} index={index} />)
          ) : (
            <span className="muted">Empty</span>
          )}
        </div>
      )}
    </div>
  );
}
