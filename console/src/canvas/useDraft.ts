import { useMemo } from "react";
import { session } from "../api/session";
import { Draft, type Path } from "../config/draft";
import { createStore } from "../lib/store";

const UNDO_STEPS = 200;

interface Work {
  /** The text that the edits started from, and its version. */
  base: string;
  version: number;
  draft: Draft;
  past: string[];
  future: string[];
  field?: string;
}

// By route. Drafts outlast a visit to another page, but only in memory, since they may hold secrets.
const unsaved = createStore(new Map<string, Work>());
session.subscribe(() => unsaved.set(new Map()));
addEventListener("beforeunload", (event) => {
  if ([...unsaved.get().values()].some(({ base, draft }) => base !== draft.text)) event.preventDefault();
});

export function useDraft(route: string, config: { yaml: string; version: number }) {
  const saved = useMemo(() => Draft.only(config.yaml, route), [config.yaml, route]);
  const kept = unsaved.useValue().get(route);
  const isCurrent = kept && (kept.base === saved.text || kept.base !== kept.draft.text);
  const work: Work = isCurrent
    ? kept
    : { base: saved.text, version: config.version, draft: saved, past: [], future: [] };
  const { draft, past, future } = work;
  const store = (next?: Partial<Work>) => {
    const all = new Map(unsaved.get());
    if (next) all.set(route, { ...work, field: undefined, ...next });
    else all.delete(route);
    unsaved.set(all);
  };
  const outdated = work.base !== saved.text;
  return {
    draft,
    saved,
    dirty: draft.text !== work.base,
    outdated,
    // A change to some other route is no conflict.
    version: outdated ? work.version : config.version,
    change: (next: Draft, path?: Path) => {
      const field = path?.join("\n");
      store({
        draft: next,
        field,
        future: [],
        past: field && field === work.field ? past : [...past.slice(-UNDO_STEPS), draft.text],
      });
    },
    undo: past.length
      ? () => store({ draft: new Draft(past.at(-1)!), past: past.slice(0, -1), future: [draft.text, ...future] })
      : undefined,
    redo: future.length
      ? () => store({ draft: new Draft(future[0]!), past: [...past, draft.text], future: future.slice(1) })
      : undefined,
    discard: () => store(),
  };
}
