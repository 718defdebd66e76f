import { RotateCw } from "lucide-react";
import { useState } from "react";
import { api, byId, ok, type Api } from "../api/client";
import { useAction, useCanWrite } from "../api/queries";
import { curl } from "../lib/curl";
import { millis, moment } from "../lib/format";
import { Status } from "../ui/Badge";
import { Button, CopyButton } from "../ui/Button";
import { Ago, Facts } from "../ui/Layout";
import { Message, Notice } from "../ui/States";
import { Body } from "./Body";

export function Attempt({ attempt: { number, status, at, duration_ms, error, reply } }: { attempt: Api["Attempt"] }) {
  const succeeded = !error && (status == null || status < 300);
  return (
    <div className="attempt">
      <div className="row wrap">
        <span className={`badge ${succeeded ? "good" : "bad"}`}>
          {status ? `HTTP ${status}` : succeeded ? "Accepted" : "No answer"}
        </span>
        <span className="grow">{number > 0 && `Attempt ${number}`}</span>
        <small>
          {millis(duration_ms)} · {moment(at)}
        </small>
      </div>
      {error && (
        <small>
          <Message text={error} />
        </small>
      )}
      {reply && <pre>{reply}</pre>}
    </div>
  );
}

export function Delivery({ id, index, delivery }: { id: string; index: number; delivery: Api["DeliveryView"] }) {
  const { request, connection, next_attempt_at } = delivery;
  const [open, setOpen] = useState(false);
  const retry = useAction(
    () => ok(api.POST("/events/{id}/retry", { ...byId(id), body: { destination: connection } })),
    { say: "Sending it again." },
  );
  return (
    <div className="box stack tight">
      <div className="row wrap">
        <b className="clip">{delivery.destination}</b>
        <small className="grow">via {delivery.branch}</small>
        {delivery.late && <span className="badge warn">Out of order</span>}
        <Status of={delivery.status} />
        {useCanWrite() && (
          <Button
            look="quiet"
            icon={RotateCw}
            label={`Retry ${delivery.destination}`}
            busy={retry.isPending}
            onClick={() => retry.mutate()}
          />
        )}
      </div>
      {delivery.reason && delivery.reason !== delivery.attempts.at(-1)?.error && (
        <small>
          <Message text={delivery.reason} />
        </small>
      )}
      {delivery.attempts.map((attempt, at) => (
        <Attempt key={at} attempt={attempt} />
      ))}
      {next_attempt_at && (
        <p className="attempt muted">
          Next attempt <Ago time={next_attempt_at} />, at {moment(next_attempt_at)}
        </p>
      )}
      <details onToggle={(event) => setOpen(event.currentTarget.open)}>
        <summary>What was sent</summary>
        {open && (
          <div className="stack tight">
            {delivery.body_differs && (
              <Notice tone="warn">This body was computed again, and differs from the one that was sent.</Notice>
            )}
            <Body label="Body sent" id={id} delivery={index} of={delivery} />
            <div className="mono">
              <Facts
                of={
                  request
                    ? [[request.method, request.url], ...Object.entries(request.headers)]
                    : [["webhook-id", delivery.webhook_id]]
                }
              />
            </div>
            {request && !delivery.body_truncated && (
              <div className="row wrap">
                <CopyButton text={() => curl({ ...delivery, ...request })}>Copy delivery as curl</CopyButton>
                <small>Secrets are masked: fill them in.</small>
              </div>
            )}
          </div>
        )}
      </details>
    </div>
  );
}
