import { Activity, Pause, Play, Repeat, RotateCw, SearchX } from "lucide-react";
import { useRef, useState, type KeyboardEvent } from "react";
import type { Api } from "../api/client";
import { useCanWrite } from "../api/queries";
import { plural } from "../lib/format";
import { usePlace } from "../lib/router";
import { Button } from "../ui/Button";
import { Page } from "../ui/Layout";
import { Empty, Failure, Skeleton } from "../ui/States";
import { VirtualList, type ListHandle } from "../ui/VirtualList";
import { BulkDialog, Jobs } from "./Bulk";
import { EventRow, ROW_PX } from "./EventRow";
import { Filters, FILTERS } from "./Filters";
import { useLog } from "./useLog";

const ROWS_AHEAD = 60;

function moveFocus(event: KeyboardEvent) {
  const row = (event.target as Element).closest(".event-row");
  const next = { ArrowDown: row?.nextElementSibling, ArrowUp: row?.previousElementSibling }[event.key];
  if (!(next instanceof HTMLElement)) return;
  event.preventDefault();
  next.focus();
}

function NoEvents({ filtered, partial }: { filtered: boolean; partial: boolean }) {
  if (partial)
    return (
      <Empty icon={SearchX} title="No match so far">
        Older events have not been searched yet.
      </Empty>
    );
  if (filtered)
    return (
      <Empty icon={SearchX} title="No events match">
        Search matches whole words and ids, not parts of them.
      </Empty>
    );
  return (
    <Empty icon={Activity} title="No events yet" action={<a href="#/routes">Find a route’s URL</a>}>
      Send a webhook, and it appears here at once.
    </Empty>
  );
}

function Log({ filter }: { filter: Api["EventQuery"] }) {
  const log = useLog(filter);
  const list = useRef<ListHandle>(null);
  const rows = log.page?.data ?? [];
  const follow = (first: number, last: number) => {
    if (first === 0) log.resume();
    else if (last + ROWS_AHEAD > rows.length && log.page?.next && !log.error) log.more();
    else if (log.live) log.hold();
  };
  const resume = () => {
    list.current?.scrollToRow(0);
    log.resume();
  };
  return (
    <div className="card flush log" onKeyDown={moveFocus}>
      <div className="event-row heading" aria-hidden>
        <span>Status</span>
        <span className="type">Event</span>
        <span className="route">Route</span>
        <span className="to">Sent to</span>
        <span className="size">Size</span>
        <time>Received</time>
      </div>
      <Failure error={log.error} />
      {rows.length > 0 ? (
        <VirtualList
          ref={list}
          label="Events"
          className="grow"
          length={rows.length}
          rowPx={ROW_PX}
          onScroll={follow}
          row={(at) => <EventRow key={rows[at]!.id} event={rows[at]!} />}
        />
      ) : (
        <div className="grow">
          {log.page ? (
            <NoEvents filtered={Object.keys(filter).length > 0} partial={log.page.partial} />
          ) : (
            !log.error && <Skeleton />
          )}
        </div>
      )}
      <footer className="row">
        <span className={`badge dot ${log.live && !log.error ? "good" : "idle"}`}>
          {log.error ? "Offline" : log.live ? "Live" : "Paused"}
        </span>
        <small className="grow">
          {plural(rows.length, "event")}
          {log.page?.next && " loaded"}
        </small>
        {log.page?.next && (
          <Button look="quiet" busy={log.loading} onClick={log.more}>
            {log.page.partial ? "Search further back" : "Load older"}
          </Button>
        )}
        {log.live ? (
          <Button look="quiet" icon={Pause} onClick={log.hold}>
            Pause
          </Button>
        ) : (
          <Button look="quiet" icon={Play} onClick={resume}>
            Back to live
          </Button>
        )}
      </footer>
    </div>
  );
}

export function FlowLog() {
  const { params } = usePlace();
  const filter: Api["EventQuery"] = Object.fromEntries(
    FILTERS.filter((key) => params[key]).map((key) => [key, params[key]]),
  );
  const [bulk, setBulk] = useState<Api["JobKind"]>();
  const actions = useCanWrite() && (
    <>
      <Button icon={RotateCw} onClick={() => setBulk("retry")}>
        Retry all…
      </Button>
      <Button icon={Repeat} onClick={() => setBulk("replay")}>
        Replay all…
      </Button>
    </>
  );
  return (
    <Page title="Flow log" className="fill" actions={actions}>
      <Filters filter={filter} />
      <Jobs />
      <Log key={JSON.stringify(filter)} filter={filter} />
      {bulk && <BulkDialog kind={bulk} filter={filter} onClose={() => setBulk(undefined)} />}
    </Page>
  );
}
