import { Activity, Pause, Pencil, Play, Trash2 } from "lucide-react";
import { useState } from "react";
import { api, named, ok, type Api } from "../api/client";
import { useAction, useCanWrite } from "../api/queries";
import { renameRoute } from "../config/route";
import { changeConfig, mustBeFree } from "../config/save";
import { SOURCES } from "../lib/format";
import { go, href } from "../lib/router";
import { Run } from "../routes/Run";
import { Status, Verified } from "../ui/Badge";
import { Button, CopyField } from "../ui/Button";
import { FormDialog } from "../ui/Dialog";
import { Input } from "../ui/Fields";

interface Props {
  name: string;
  onClose: () => void;
}

function Rename({ name, onClose }: Props) {
  const [next, setNext] = useState(name);
  const rename = useAction(
    async () => {
      await changeConfig((config) => {
        mustBeFree(config, "routes", next);
        return renameRoute(config, name, next);
      });
      go(href(["routes", next]));
    },
    { inline: true },
  );
  return (
    <FormDialog
      title="Rename the route"
      submit="Rename"
      disabled={next === name}
      state={rename}
      onSubmit={rename.mutate}
      onClose={onClose}
    >
      <Input label="Name" required value={next} onChange={setNext} hint="Its URL and its events stay." />
    </FormDialog>
  );
}

function Delete({ name, onClose }: Props) {
  const remove = useAction(() => ok(api.DELETE("/routes/{name}", named(name))).then(() => go("#/routes")), {
    inline: true,
    say: "Route deleted.",
  });
  return (
    <FormDialog
      danger
      title={`Delete ${name}?`}
      submit="Delete"
      state={remove}
      onSubmit={remove.mutate}
      onClose={onClose}
    >
      <p>It stops taking events. You can restore it, with any URL that it had, under Settings.</p>
    </FormDialog>
  );
}

export function RouteHeader({
  route: { name, status, source, verified, url, paused_reason },
  dirty,
}: {
  route: Api["RouteView"];
  dirty: boolean;
}) {
  const [open, setOpen] = useState<{ Body: typeof Rename }>();
  const active = status === "active";
  const toggle = useAction(() =>
    ok(
      active
        ? api.POST("/routes/{name}/pause", named(name))
        : api.POST("/routes/{name}/resume", { ...named(name), body: {} }),
    ),
  );
  // These change the config too, which would leave the draft behind.
  const blocked = dirty ? { disabled: true, title: "Save or discard your changes first" } : {};
  return (
    <header className="route-head row wrap">
      <a className="muted" href="#/routes">
        Routes
      </a>
      <span className="muted" aria-hidden>
        /
      </span>
      <h1 className="clip">{name}</h1>
      <span title={paused_reason ?? undefined}>
        <Status of={status} />
      </span>
      {source === "webhook" ? <Verified is={verified} /> : <span className="badge idle">{SOURCES[source]}</span>}
      <span className="grow" />
      {url && <CopyField label="inbound URL" value={url} />}
      <div className="row">
        <a className="button" href={href(["events"], { route: name })}>
          <Activity />
          Events
        </a>
        {useCanWrite() && (
          <>
            <Run route={name} />
            <Button
              look={active ? undefined : "primary"}
              icon={active ? Pause : Play}
              busy={toggle.isPending}
              {...blocked}
              onClick={() => toggle.mutate()}
            >
              {active ? "Pause" : "Activate"}
            </Button>
            <Button
              look="quiet"
              icon={Pencil}
              label="Rename the route"
              {...blocked}
              onClick={() => setOpen({ Body: Rename })}
            />
            <Button
              look="quiet"
              icon={Trash2}
              label="Delete the route"
              {...blocked}
              onClick={() => setOpen({ Body: Delete })}
            />
          </>
        )}
      </div>
      {open && <open.Body name={name} onClose={() => setOpen(undefined)} />}
    </header>
  );
}
