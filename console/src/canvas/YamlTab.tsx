import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useRef } from "react";
import { ApiError } from "../api/client";
import { useCanWrite } from "../api/queries";
import { useEditing } from "../config/Bound";
import { Draft } from "../config/draft";
import { putConfig } from "../config/save";
import { useDebounced } from "../lib/hooks";
import { Button } from "../ui/Button";
import { Message, Notice } from "../ui/States";

const LINE_PX = 20;

async function check(draft: Draft, version: number): Promise<{ line?: number | null; message: string }[]> {
  if (draft.error) return [draft.error];
  try {
    await putConfig(draft, version, { dry_run: true });
    return [];
  } catch (error) {
    return error instanceof ApiError && error.problems.length
      ? error.problems
      : [{ message: (error as Error).message }];
  }
}

export function YamlTab({ version }: { version: number }) {
  const { draft, change } = useEditing();
  const canWrite = useCanWrite();
  const [area, gutter] = [useRef<HTMLTextAreaElement>(null), useRef<HTMLDivElement>(null)];
  const settled = useDebounced(draft, 400);
  const problems = useQuery({
    queryKey: ["trial", "check", settled.text, version],
    queryFn: () => check(settled, version),
    enabled: canWrite,
    placeholderData: keepPreviousData,
    gcTime: 0,
  }).data;
  const lines = draft.text.split("\n");
  const show = (line: number) => {
    const start = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
    area.current?.focus();
    area.current?.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
    area.current?.scrollTo({ top: (line - 6) * LINE_PX });
  };
  return (
    <div className="workbench">
      <div className="yaml">
        <div ref={gutter} className="gutter" aria-hidden>
          {lines.map((_, at) => (
            <div key={at} className={problems?.some(({ line }) => line === at + 1) ? "bad" : undefined}>
              {at + 1}
            </div>
          ))}
        </div>
        <textarea
          ref={area}
          aria-label="YAML"
          wrap="off"
          spellCheck={false}
          autoCapitalize="off"
          readOnly={!canWrite}
          value={draft.text}
          onChange={(event) => change(new Draft(event.target.value), ["yaml"])}
          onScroll={(event) => gutter.current?.scrollTo({ top: event.currentTarget.scrollTop })}
        />
      </div>
      <section className="inspector" aria-label="Problems">
        <div className="stack tight">
          {problems?.length === 0 && <Notice tone="good">The server finds nothing wrong.</Notice>}
          {problems?.map(({ line, message }, at) => (
            <Notice key={at} tone="bad" action={line && <Button onClick={() => show(line)}>Line {line}</Button>}>
              <Message text={message} />
            </Notice>
          ))}
          <small>
            This is the same draft as the canvas: this route, and the connections and schemas that it can use. One that
            you leave out is not deleted.
          </small>
          <small>
            <code>kept</code> stands for a stored secret. Leave it to keep the secret, or write a new value in its
            place.
          </small>
        </div>
      </section>
    </div>
  );
}
