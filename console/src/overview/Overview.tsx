import { Activity, Plug, Plus, Route } from "lucide-react";
import { lazy, Suspense, useState, type ReactNode } from "react";
import type { Api } from "../api/client";
import { useCanWrite, useLatestEvents, useRoutes, useStats } from "../api/queries";
import { EventRow } from "../events/EventRow";
import { count, millis, percent, plural } from "../lib/format";
import { href } from "../lib/router";
import { Card, Meter, Page, Segments } from "../ui/Layout";
import { Empty, Failure, Loaded, Skeleton } from "../ui/States";
import { Storage } from "./Storage";
import { Usage } from "./Usage";

const Chart = lazy(() => import("./Chart"));

function Stat({ name, value, children }: { name: string; value?: string | false; children: ReactNode }) {
  return (
    <div className="card stat">
      <h2>{name}</h2>
      <strong>{value || "–"}</strong>
      <small>{children}</small>
    </div>
  );
}

function Figures({ stats }: { stats?: Api["Stats"] }) {
  const total = (key: "delivered" | "failed") => stats?.destinations.reduce((sum, one) => sum + one[key], 0) ?? 0;
  const ended = total("delivered") + total("failed");
  const failing = (["retrying", "held", "failed"] as const).filter((status) => stats?.by_status[status]);
  return (
    <div className="stats">
      <Stat name="Events, 30 days" value={stats && count(stats.events)}>
        {stats && `${count(stats.hours.reduce((sum, hour) => sum + hour.events, 0))} in the last 24 hours`}
        {stats?.partial && ", still counting"}
      </Stat>
      <Stat name="Acknowledged in" value={stats?.ack_p50_ms != null && millis(stats.ack_p50_ms)}>
        {stats?.ack_p99_ms != null ? `Median · 99% within ${millis(stats.ack_p99_ms)}` : stats && "No requests yet"}
      </Stat>
      <Stat name="Active failures" value={stats && count(stats.active_failures)}>
        {failing.map((status) => (
          <a key={status} href={href(["events"], { status })}>
            {count(stats!.by_status[status]!)} {status}
          </a>
        ))}
        {stats?.active_failures === 0 && "Nothing needs you"}
      </Stat>
      <Stat name="Delivery success" value={ended > 0 && percent(total("delivered") / ended)}>
        {ended ? `Of ${plural(ended, "finished delivery", "finished deliveries")}` : stats && "No deliveries yet"}
      </Stat>
    </div>
  );
}

function Destinations({ all }: { all: Api["DestinationStats"][] }) {
  if (!all.length) return <Empty icon={Plug} title="Nothing has been sent yet" />;
  const worstFirst = all
    .toSorted((a, b) => (a.success_rate ?? 1) - (b.success_rate ?? 1) || b.open - a.open)
    .slice(0, 6);
  return worstFirst.map(({ connection, destination, success_rate: rate, open }) => (
    <div key={connection} className="rate">
      <div className="row">
        <a className="grow clip" href={href(["events"], { destination: connection })}>
          {destination}
        </a>
        {open > 0 && <small>{count(open)} waiting</small>}
        <b>{rate == null ? "–" : percent(rate)}</b>
      </div>
      <Meter
        label={`Success rate of ${destination}`}
        share={rate ?? 0}
        tone={(rate ?? 1) >= 0.99 ? "good" : (rate ?? 1) >= 0.8 ? "warn" : "bad"}
      />
    </div>
  ));
}

export function NoRoutes() {
  return (
    <div className="card welcome">
      <Empty
        icon={Route}
        title="Route your first webhook"
        action={
          useCanWrite() && (
            <a className="button primary" href="#/new">
              <Plus />
              Create a route
            </a>
          )
        }
      >
        A route gives you a URL for a provider to call. Hookweir verifies and stores each event, then sends it wherever
        your rules say.
      </Empty>
    </div>
  );
}

export function Overview() {
  const [stats, routes, latest] = [useStats(), useRoutes(), useLatestEvents(10)];
  const [span, setSpan] = useState<"hours" | "days">("hours");
  const pending = stats.isPending && <Skeleton />;
  return (
    <Page title="Overview">
      {routes.data?.length === 0 && <NoRoutes />}
      <Failure error={stats.error} retry={() => void stats.refetch()} />
      <Figures stats={stats.data} />
      <div className="columns">
        <div className="stack">
          <Card
            title="Traffic"
            actions={
              <Segments
                label="Period"
                value={span}
                options={{ hours: "24 hours", days: "30 days" }}
                onChange={setSpan}
              />
            }
          >
            <div className="chart-space">
              <Suspense fallback={<Skeleton />}>
                {stats.data ? <Chart periods={stats.data[span]} hourly={span === "hours"} /> : pending}
              </Suspense>
            </div>
          </Card>
          <Card title="Live activity" className="flush activity" actions={<a href="#/events">Open the flow log</a>}>
            <Loaded query={latest}>
              {({ data }) =>
                data.length ? (
                  <div>
                    {data.map((event) => (
                      <EventRow key={event.id} event={event} />
                    ))}
                  </div>
                ) : (
                  <Empty icon={Activity} title="No events yet">
                    They appear here as they arrive.
                  </Empty>
                )
              }
            </Loaded>
          </Card>
        </div>
        <div className="stack">
          <Usage />
          <Card title="Destinations" actions={<a href="#/connections">All</a>}>
            {stats.data ? <Destinations all={stats.data.destinations} /> : pending}
          </Card>
          <Storage />
        </div>
      </div>
    </Page>
  );
}
