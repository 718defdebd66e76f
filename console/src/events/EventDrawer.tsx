import { Repeat, RotateCw, Workflow } from "lucide-react";
import { useState } from "react";
import { api, byId, ok, type Api } from "../api/client";
import { useAction, useCanWrite, useEvent, useRoutes } from "../api/queries";
import { curl } from "../lib/curl";
import { bytes, moment, ORIGINS, sentence } from "../lib/format";
import { go, here, href } from "../lib/router";
import { Status, Verified } from "../ui/Badge";
import { Button, CopyButton } from "../ui/Button";
import { Dialog, FormDialog } from "../ui/Dialog";
import { Facts } from "../ui/Layout";
import { Loaded, Message, Notice } from "../ui/States";
import { Body } from "./Body";
import { ReplayWarning } from "./Bulk";
import { Call } from "./Call";
import { Delivery } from "./Delivery";
import { Recover } from "./Recover";
import { BranchTrace } from "./Trace";

type Props = { event: Api["EventDetail"] };

const UNSIGNED: Api["Origin"][] = ["schedule", "manual", "system", "aws", "poll"];

function Actions({ event }: Props) {
  const [asking, setAsking] = useState(false);
  const canWrite = useCanWrite();
  const route = useRoutes().data?.find(({ id }) => id === event.route_id);
  const call = { ...byId(event.id), body: {} };
  const retry = useAction(() => ok(api.POST("/events/{id}/retry", call)), { say: "Sending it again." });
  const replay = useAction(() => ok(api.POST("/events/{id}/replay", call)), {
    inline: true,
    say: "Replayed. This is the new event.",
    done: ({ id }) => go(here({ event: id })),
  });
  const url = `${route?.url ?? "INBOUND_URL"}${event.path?.replace(/^\/?(?=.)/, "/") ?? ""}${event.query ? `?${event.query}` : ""}`;
  return (
    <div className="row wrap">
      {canWrite && event.deliveries.length > 0 && (
        <Button icon={RotateCw} busy={retry.isPending} onClick={() => retry.mutate()}>
          Retry
        </Button>
      )}
      {canWrite && event.status !== "rejected" && (
        <Button icon={Repeat} onClick={() => setAsking(true)}>
          Replay…
        </Button>
      )}
      {canWrite && event.recoverable && route && <Recover route={route.name} />}
      {(route?.source ?? "webhook") === "webhook" && (
        <CopyButton
          disabled={event.body_truncated}
          title="Signatures and credentials are not kept, so they are left out."
          text={() => curl({ ...event, method: event.method ?? "POST", url })}
        >
          Copy as curl
        </CopyButton>
      )}
      {route && (
        <a className="button" href={href(["routes", route.name], { sample: event.id })}>
          <Workflow />
          Open on the canvas
        </a>
      )}
      {asking && (
        <FormDialog
          title="Replay this event"
          submit="Replay"
          state={replay}
          onSubmit={replay.mutate}
          onClose={() => setAsking(false)}
        >
          <ReplayWarning />
        </FormDialog>
      )}
    </div>
  );
}

function Detail({ event }: Props) {
  const link = (id?: string | null) =>
    id && (
      <a className="mono" href={here({ event: id })}>
        {id}
      </a>
    );
  return (
    <>
      <Actions event={event} />
      {event.reason && event.deliveries.length === 0 && (
        <Notice tone={["failed", "rejected"].includes(event.status) ? "bad" : "idle"}>
          <Message text={event.reason} />
        </Notice>
      )}
      <div className="summary">
        <Facts
          of={[
            ["Route", event.route ? <a href={href(["routes", event.route])}>{event.route}</a> : "None"],
            ["Received", <time title={event.received_at}>{moment(event.received_at)}</time>],
            ["Size", bytes(event.size)],
            ["Origin", sentence(ORIGINS[event.origin])],
            [
              "Sender",
              event.status !== "rejected" && !UNSIGNED.includes(event.origin) && <Verified is={event.verified} />,
            ],
            ["Rules", `Version ${event.config_version}`],
            ["Id", <span className="mono">{event.id}</span>],
            ["Related", event.type && <a href={href(["events"], { type: event.type })}>Events of this type</a>],
            [event.origin === "replay" ? "Replay of" : `${sentence(event.origin)} from`, link(event.parent)],
            ["Linked event", link(event.link)],
          ]}
        />
      </div>
      <Call call={event} />
      {event.deliveries.length > 0 && <h3>Deliveries</h3>}
      {event.deliveries.map((delivery, index) => (
        <Delivery key={index} id={event.id} index={index} delivery={delivery} />
      ))}
      {event.branches.length > 0 && <h3>Why</h3>}
      {event.branches.map((branch, at) => (
        <BranchTrace key={at} branch={branch} />
      ))}
      <h3>Request</h3>
      <Body label="Payload" id={event.id} of={event} />
      <details>
        <summary>Headers</summary>
        <div className="mono">
          <Facts
            of={[
              ["Method", event.method],
              ["Path", event.path || null],
              ["Query", event.query || null],
              ...Object.entries(event.headers),
            ]}
          />
        </div>
      </details>
    </>
  );
}

export function EventDrawer({ id, onClose }: { id: string; onClose: () => void }) {
  const event = useEvent(id);
  const title = (
    <>
      <span className="clip">{event.data?.type ?? "Event"}</span>
      {event.data && <Status of={event.data.status} />}
    </>
  );
  return (
    <Dialog look="drawer" title={title} onClose={onClose}>
      <Loaded query={event}>{(data) => <Detail event={data} />}</Loaded>
    </Dialog>
  );
}
