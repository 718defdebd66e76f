// The first run. Each step's state is read from the server, so the page can be left and opened again.

import { Radio, Send } from "lucide-react";
import { useState } from "react";
import { api, named, ok, ownUrl, type Api } from "../api/client";
import {
  useAction,
  useCanWrite,
  useConnections,
  useLatestEvents,
  useProviders,
  useRoute,
  useRoutes,
} from "../api/queries";
import { routePath } from "../config/route";
import { changeConfig } from "../config/save";
import { useNewDestination } from "../connections/NewDestination";
import { EventRow } from "../events/EventRow";
import { curl } from "../lib/curl";
import { brand, plural } from "../lib/format";
import { href } from "../lib/router";
import { Status, Verified } from "../ui/Badge";
import { Button, CopyButton, CopyField } from "../ui/Button";
import { Input } from "../ui/Fields";
import { Card, Page } from "../ui/Layout";
import { Failure, Loaded, Notice } from "../ui/States";
import { Run } from "./Run";

type Props = { route: Api["RouteView"] };

const TEST_EVENT = `{"type":"order.paid","order":{"id":"ord_1001","total":149.50,"currency":"EUR"}}`;

function Secret({ route, onSaved }: Props & { onSaved: (secret: string) => void }) {
  const [secret, setSecret] = useState("");
  const isKey = useProviders().data?.find(({ name }) => name === route.provider)?.uses_public_key;
  const save = useAction(
    () => changeConfig((config) => config.set([...routePath(route.name), "source", "secrets"], [secret.trim()])),
    { inline: true, done: () => onSaved(secret.trim()) },
  );
  if (route.verified)
    return <Notice tone="good">Requests are checked against the secret, and refused if they do not match.</Notice>;
  return (
    <form
      className="stack tight"
      onSubmit={(event) => {
        event.preventDefault();
        save.mutate();
      }}
    >
      <Notice tone="warn">
        Until you add a secret, anyone who has the URL can send events.{" "}
        {route.provider === "generic" ? (
          <>
            The sender puts it in <code>X-Webhook-Secret</code>.
          </>
        ) : (
          `Use the one in the webhook’s settings in ${brand(route.provider)}.`
        )}
      </Notice>
      <div className="row">
        <div className="grow">
          <Input
            bare
            label="Signing secret"
            placeholder={isKey ? "Public key" : "Signing secret"}
            type="password"
            autoComplete="new-password"
            required
            value={secret}
            onChange={setSecret}
          />
        </div>
        <Button type="submit" busy={save.isPending}>
          Save secret
        </Button>
      </div>
      <Failure error={save.error} />
    </form>
  );
}

function TestEvent({ url, secret }: { url: string; secret?: string }) {
  const request = {
    method: "POST",
    headers: { "content-type": "application/json", ...(secret && { "x-webhook-secret": secret }) },
    body: TEST_EVENT,
  };
  const send = useAction(async () => {
    // The page may talk only to its own origin, which need not be the public one.
    const answer = await fetch(ownUrl(url.slice(url.lastIndexOf("/in/") + 1)), request);
    if (!answer.ok) throw new Error(`The route answered ${answer.status}.`);
  });
  return (
    <div className="row wrap">
      <Button icon={Send} busy={send.isPending} onClick={() => send.mutate()}>
        Send a test event
      </Button>
      <CopyButton look="quiet" text={() => curl({ ...request, url })}>
        Copy as curl
      </CopyButton>
    </div>
  );
}

function Destination({ route }: Props) {
  const { fields, add } = useNewDestination({
    connections:
      useConnections()
        .data?.filter(({ id, retired }) => !retired && !id.startsWith("~"))
        .map(({ id }) => id) ?? [],
    routes:
      useRoutes()
        .data?.map(({ name }) => name)
        .filter((name) => name !== route.name) ?? [],
  });
  const save = useAction(
    () =>
      changeConfig((config) => {
        const [next, to] = add(config);
        return next.push([...routePath(route.name), "branches"], { name: "everything", to: [to] });
      }),
    { inline: true },
  );
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        save.mutate();
      }}
    >
      {fields}
      <Failure error={save.error} />
      <div>
        <Button type="submit" busy={save.isPending}>
          Add destination
        </Button>
      </div>
    </form>
  );
}

function Steps({ route }: Props) {
  const events = useLatestEvents(3, route.name).data?.data ?? [];
  const canWrite = useCanWrite();
  const [secret, setSecret] = useState<string>();
  const activate = useAction(() => ok(api.POST("/routes/{name}/resume", { ...named(route.name), body: {} })));
  const [routed, active] = [route.branches > 0, route.status === "active"];
  const canTest = !route.verified || (route.provider === "generic" && secret);
  const step = (done: boolean) => ({ className: done ? "done" : undefined });
  return (
    <ol className="steps">
      {route.source === "webhook" && (
        <li {...step(events.length > 0)}>
          <Card title={`Give this URL to ${route.provider === "generic" ? "the sender" : brand(route.provider)}`}>
            {route.url ? (
              <CopyField label="inbound URL" value={route.url} />
            ) : (
              <p className="muted">A read-only token cannot see the URL.</p>
            )}
            <Secret route={route} onSaved={setSecret} />
          </Card>
        </li>
      )}
      <li {...step(events.some(({ status }) => status !== "rejected"))}>
        <Card title="Watch the first event arrive">
          <div aria-live="polite">
            {events.length ? (
              events.map((event) => <EventRow key={event.id} event={event} />)
            ) : (
              <p className="row muted">
                <Radio className="waiting" />
                Listening…
              </p>
            )}
          </div>
          {route.url && canTest && <TestEvent url={route.url} secret={secret} />}
          {canWrite && route.source !== "webhook" && (
            <div>
              <Run route={route.name} />
            </div>
          )}
        </Card>
      </li>
      <li {...step(routed)}>
        <Card title="Add a destination">
          {routed ? (
            <p className="muted">
              The route has {plural(route.branches, "branch", "branches")}. Filters and transforms are on the canvas.
            </p>
          ) : (
            <Destination route={route} />
          )}
        </Card>
      </li>
      <li {...step(active && routed)}>
        <Card
          title={active ? "The route is live" : "Activate"}
          about={
            active
              ? "Events go out as they arrive."
              : "Until then, events are stored as paused. They go out when you activate."
          }
          actions={
            <>
              <a className={active ? "button primary" : "button"} href={href(["routes", route.name])}>
                Open the canvas
              </a>
              {!active && (
                <Button look="primary" disabled={!routed} busy={activate.isPending} onClick={() => activate.mutate()}>
                  Activate
                </Button>
              )}
            </>
          }
        >
          {null}
        </Card>
      </li>
    </ol>
  );
}

export default function Setup({ name }: { name: string }) {
  const route = useRoute(name);
  return (
    <Page
      title={`Set up ${name}`}
      className="narrow"
      actions={
        route.data && (
          <>
            <Status of={route.data.status} />
            {route.data.source === "webhook" && <Verified is={route.data.verified} />}
          </>
        )
      }
    >
      <Loaded query={route}>{(data) => <Steps route={data} />}</Loaded>
    </Page>
  );
}
