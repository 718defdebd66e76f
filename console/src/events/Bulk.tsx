import { useQuery } from "@tanstack/react-query";
import { X } from "lucide-react";
import { useState } from "react";
import { api, byId, ok, type Api } from "../api/client";
import { SLOW_MS, useAction, useCanWrite } from "../api/queries";
import { count, plural, sentence } from "../lib/format";
import { createStore } from "../lib/store";
import { Button } from "../ui/Button";
import { FormDialog } from "../ui/Dialog";
import { Checkbox } from "../ui/Fields";
import { Facts, Meter } from "../ui/Layout";
import { Loaded, Notice } from "../ui/States";

/** Jobs that were started in this tab. They stay in view after they end. */
const watched = createStore<string[]>([]);

export function ReplayWarning() {
  return (
    <Notice tone="warn">
      A replay is a new event under <b>today’s rules</b>, which may differ from those it first met. Destinations get a
      new <code>webhook-id</code>, so they will not see it as a repeat.
    </Notice>
  );
}

export function BulkDialog({
  kind,
  filter,
  onClose,
}: {
  kind: Api["JobKind"];
  filter: Api["EventQuery"];
  onClose: () => void;
}) {
  const [narrow, setNarrow] = useState(true);
  const body = { kind, filter, only: narrow ? filter.destination : undefined };
  const counted = useQuery({
    queryKey: ["trial", "count", body],
    queryFn: () => ok(api.POST("/jobs", { body: { ...body, dry_run: true } })),
    gcTime: 0,
  });
  const start = useAction(() => ok(api.POST("/jobs", { body })), {
    inline: true,
    done: ({ id }) => {
      watched.set([...watched.get(), id]);
      onClose();
    },
  });
  const total =
    counted.data && `${counted.data.total_is_exact ? "" : "at least "}${plural(counted.data.total, "event")}`;
  return (
    <FormDialog
      title={`${sentence(kind)} matching events`}
      submit={`${sentence(kind)} ${total ?? ""}`}
      disabled={!counted.data?.total}
      state={start}
      onSubmit={start.mutate}
      onClose={onClose}
    >
      <Loaded query={counted}>
        {() => (
          <p>
            This applies to <b>{total}</b>, oldest first.{Object.keys(filter).length === 0 && " No filter is set."}
          </p>
        )}
      </Loaded>
      <Facts of={Object.entries(filter).map(([key, value]) => [key === "q" ? "Search" : sentence(key), value])} />
      {filter.destination && <Checkbox label="Send only to this destination" value={narrow} onChange={setNarrow} />}
      {kind === "replay" ? (
        <ReplayWarning />
      ) : (
        <Notice tone="info">
          A retry sends {filter.status === "delivered" ? "each delivery" : "what has not been delivered"} again: the
          same body, with the same <code>webhook-id</code>.
        </Notice>
      )}
    </FormDialog>
  );
}

export function Jobs() {
  const ids = watched.useValue();
  const canWrite = useCanWrite();
  const jobs = useQuery({
    queryKey: ["jobs"],
    queryFn: async () => (await ok(api.GET("/jobs"))).data,
    refetchInterval: ({ state }) => (state.data?.some((job) => job.state === "running") ? 1000 : SLOW_MS),
  });
  const cancel = useAction((id: string) => ok(api.POST("/jobs/{id}/cancel", byId(id))));
  return jobs.data
    ?.filter((job) => job.state === "running" || ids.includes(job.id))
    .map(({ id, kind, state, done, total }) => (
      <div key={id} className="card job">
        <b>
          {sentence(kind)} {state}
        </b>
        <Meter
          label={`Progress of the ${kind}`}
          share={state === "done" ? 1 : done / (total || 1)}
          tone={state === "failed" ? "bad" : state === "done" ? "good" : "info"}
        />
        <small role="status">
          {count(done)} of {count(Math.max(done, total))}
        </small>
        {state === "running" ? (
          canWrite && <Button onClick={() => cancel.mutate(id)}>Cancel</Button>
        ) : (
          <Button
            look="quiet"
            icon={X}
            label="Dismiss"
            onClick={() => watched.set(ids.filter((other) => other !== id))}
          />
        )}
      </div>
    ));
}
