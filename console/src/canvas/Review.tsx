import { useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { api, ok, type Api } from "../api/client";
import { useAction } from "../api/queries";
import { Changes } from "../config/Changes";
import type { Draft } from "../config/draft";
import { putConfig } from "../config/save";
import { count, plural, sentence } from "../lib/format";
import { Button } from "../ui/Button";
import { FormDialog } from "../ui/Dialog";
import { Diff } from "../ui/Layout";
import { Loaded } from "../ui/States";

interface Props {
  route: string;
  draft: Draft;
  version: number;
  onSaved: () => void;
  onClose: () => void;
}

const OUTCOMES = [
  ["unchanged", "Unchanged"],
  ["gained", "Gain a delivery"],
  ["lost", "Lose a delivery"],
  ["changed", "Get another body"],
] as const;

function Outcome({ pages }: { pages: Api["BacktestPage"][] }) {
  const total = (key: "checked" | (typeof OUTCOMES)[number][0]) => pages.reduce((sum, page) => sum + page[key], 0);
  if (total("checked") === 0) return <p className="muted">The route has no stored events to try the draft on.</p>;
  return (
    <>
      <p className="muted">
        What these rules would have done with {plural(total("checked"), "stored event")}, next to today’s. Nothing was
        sent.
      </p>
      <dl className="outcomes">
        {OUTCOMES.map(([key, name]) => (
          <div key={key} className={`box ${key === "lost" && total(key) ? "bad" : ""}`}>
            <dt>{name}</dt>
            <dd className="figure">{count(total(key))}</dd>
          </div>
        ))}
      </dl>
      {pages
        .flatMap(({ examples }) => examples)
        .slice(0, 5)
        .map(({ id, deliveries }) => (
          <details key={id}>
            <summary>
              <span className="mono">{id}</span>:{" "}
              {deliveries.map(({ change, destination }) => `${change} ${destination}`).join(", ")}
            </summary>
            {deliveries.map(({ change, destination, diff }, at) => (
              <div key={at}>
                <small>
                  {sentence(change)}: {destination}
                </small>
                {diff && <Diff text={diff} />}
              </div>
            ))}
          </details>
        ))}
    </>
  );
}

function Backtest({ route, draft }: Pick<Props, "route" | "draft">) {
  const test = useInfiniteQuery({
    queryKey: ["trial", "backtest", route, draft.text],
    queryFn: ({ pageParam: cursor, signal }) =>
      ok(api.POST("/backtest", { body: { yaml: draft.text, options: { route, cursor, examples: 5 } }, signal })),
    initialPageParam: null as string | null,
    getNextPageParam: ({ next }) => next,
    gcTime: 0,
    staleTime: Infinity,
  });
  return (
    <section className="stack tight" aria-label="Backtest">
      <div className="row">
        <h3 className="grow">Backtest</h3>
        {test.hasNextPage && (
          <Button busy={test.isFetching} onClick={() => void test.fetchNextPage()}>
            Try more events
          </Button>
        )}
      </div>
      <Loaded query={test}>{({ pages }) => <Outcome pages={pages} />}</Loaded>
    </section>
  );
}

/** Every save passes through here, so nobody saves without seeing what it would have done. */
export function Review({ route, draft, version, onSaved, onClose }: Props) {
  const plan = useQuery({
    queryKey: ["trial", "plan", draft.text, version],
    queryFn: () => putConfig(draft, version, { dry_run: true }),
    gcTime: 0,
  });
  const save = useAction(() => putConfig(draft, version), {
    inline: true,
    say: "Saved. New events follow these rules.",
    done: onSaved,
  });
  return (
    <FormDialog
      look="wide"
      title="Review and save"
      submit="Save"
      disabled={!plan.data}
      state={save}
      onSubmit={save.mutate}
      onClose={onClose}
    >
      <Loaded query={plan}>
        {(applied) => (
          <>
            <Backtest route={route} draft={draft} />
            <Changes applied={applied} />
          </>
        )}
      </Loaded>
    </FormDialog>
  );
}
