import { memo } from "react";
import type { Api } from "../api/client";
import { bytes, moment, ORIGINS } from "../lib/format";
import { here } from "../lib/router";
import { Status } from "../ui/Badge";

export const ROW_PX = 44;

export const EventRow = memo(function EventRow({ event }: { event: Api["EventSummary"] }) {
  return (
    <a className="event-row" href={here({ event: event.id })}>
      <span>
        <Status of={event.status} />
      </span>
      <span className="type clip">
        <span className="mono">{event.type ?? event.id}</span>
        {event.origin !== "webhook" && <small> {ORIGINS[event.origin]}</small>}
      </span>
      <span className="route clip">{event.route || "No route"}</span>
      <span className="to clip muted">{event.destinations.join(", ") || event.reason || "–"}</span>
      <span className="size muted">{bytes(event.size)}</span>
      <time className="muted" dateTime={event.received_at}>
        {moment(event.received_at)}
      </time>
    </a>
  );
});
