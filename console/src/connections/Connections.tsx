import { useQuery } from "@tanstack/react-query";
import { Pause, Pencil, Play, Plug, Plus, Send, Trash2 } from "lucide-react";
import { useState } from "react";
import { api, named, ok, type Api } from "../api/client";
import { useAction, useCanWrite, useConnections, useStats } from "../api/queries";
import { EditingContext } from "../config/Bound";
import type { Draft } from "../config/draft";
import { changeConfig, loadConfig, putConfig } from "../config/save";
import { Attempt } from "../events/Delivery";
import { brand, count, percent } from "../lib/format";
import { href } from "../lib/router";
import { Status } from "../ui/Badge";
import { Button } from "../ui/Button";
import { Dialog, FormDialog } from "../ui/Dialog";
import { KindIcon } from "../ui/KindIcon";
import { Ago, Page, Table } from "../ui/Layout";
import { Empty, Loaded, Message } from "../ui/States";
import { ConnectionFields } from "./ConnectionFields";
import { useNewDestination } from "./NewDestination";

interface Closable {
  onClose: () => void;
}

function Create({ taken, onClose }: Closable & { taken: string[] }) {
  const { fields, add } = useNewDestination({ connections: [], routes: [] }, taken);
  const create = useAction(() => changeConfig((config) => add(config)[0]), {
    inline: true,
    say: "Connection added.",
    done: onClose,
  });
  return (
    <FormDialog
      title="New connection"
      submit="Add connection"
      state={create}
      onSubmit={create.mutate}
      onClose={onClose}
    >
      {fields}
    </FormDialog>
  );
}

function Edit({ name, onClose }: Closable & { name: string }) {
  const base = useQuery({ queryKey: ["trial", "base"], queryFn: loadConfig, gcTime: 0, staleTime: Infinity });
  const [edited, change] = useState<Draft>();
  const save = useAction(() => putConfig(edited!, base.data!.version), {
    inline: true,
    say: "Connection saved.",
    done: onClose,
  });
  return (
    <FormDialog
      title={`Edit ${name}`}
      submit="Save"
      disabled={!edited}
      state={save}
      onSubmit={save.mutate}
      onClose={onClose}
    >
      <Loaded query={base}>
        {({ draft }) => (
          <EditingContext value={{ draft: edited ?? draft, saved: draft, change }}>
            <ConnectionFields name={name} />
          </EditingContext>
        )}
      </Loaded>
    </FormDialog>
  );
}

function Actions({ connection: { id, name, state, retired } }: { connection: Api["ConnectionView"] }) {
  const [open, setOpen] = useState<"edit" | "delete">();
  const close = () => setOpen(undefined);
  const stopped = state === "paused" || state === "breaker_open";
  const toggle = useAction(() =>
    ok(api.POST(stopped ? "/connections/{name}/resume" : "/connections/{name}/pause", named(id))),
  );
  const test = useAction(() => ok(api.POST("/connections/{name}/test", named(id))));
  const remove = useAction(() => changeConfig((config) => config.set(["connections", id], undefined)), {
    inline: true,
    say: "Connection deleted.",
    done: close,
  });
  const fixed = retired || id.startsWith("~");
  return (
    <div className="row end">
      <Button icon={Send} aria-label={`Test ${name}`} busy={test.isPending} onClick={() => test.mutate()}>
        Test
      </Button>
      <Button
        look="quiet"
        icon={stopped ? Play : Pause}
        label={`${stopped ? "Resume" : "Pause"} ${name}`}
        busy={toggle.isPending}
        onClick={() => toggle.mutate()}
      />
      <Button look="quiet" icon={Pencil} label={`Edit ${name}`} disabled={fixed} onClick={() => setOpen("edit")} />
      <Button look="quiet" icon={Trash2} label={`Delete ${name}`} disabled={fixed} onClick={() => setOpen("delete")} />
      {test.data && (
        <Dialog title={`Test of ${name}`} onClose={test.reset}>
          <Attempt attempt={{ ...test.data, number: 0 }} />
        </Dialog>
      )}
      {open === "edit" && <Edit name={id} onClose={close} />}
      {open === "delete" && (
        <FormDialog
          danger
          title={`Delete ${name}?`}
          submit="Delete"
          state={remove}
          onSubmit={remove.mutate}
          onClose={close}
        >
          <p>A connection can be deleted once no route sends to it.</p>
        </FormDialog>
      )}
    </div>
  );
}

function Row({ connection, rate }: { connection: Api["ConnectionView"]; rate?: number | null }) {
  const { id, name, kind, address, state, reason, retired, waiting, failures_in_a_row, next_probe_at } = connection;
  return (
    <tr>
      <td>
        <div className="row">
          <KindIcon kind={kind} />
          <div>
            <a className="name" href={href(["events"], { destination: id })}>
              {name}
            </a>
            <small className="block">
              {brand(kind)} · {id.startsWith("~") ? "a URL in a route" : address}
              {retired && " · no longer in the config"}
            </small>
          </div>
        </div>
      </td>
      <td className="prose">
        <Status of={state} />
        {failures_in_a_row > 0 && <small> {count(failures_in_a_row)} failed in a row</small>}
        {reason && (
          <small className="block">
            <Message text={reason} />
            {next_probe_at && (
              <>
                . Next probe <Ago time={next_probe_at} />
              </>
            )}
          </small>
        )}
      </td>
      <td>{rate == null ? "–" : percent(rate)}</td>
      <td>{count(waiting)}</td>
      <td>{useCanWrite() && <Actions connection={connection} />}</td>
    </tr>
  );
}

export default function Connections() {
  const [connections, stats] = [useConnections(), useStats().data];
  const [adding, setAdding] = useState(false);
  return (
    <Page
      title="Connections"
      about="Where deliveries go. A paused connection holds its deliveries until you resume it."
      actions={
        useCanWrite() && (
          <Button look="primary" icon={Plus} onClick={() => setAdding(true)}>
            New connection
          </Button>
        )
      }
    >
      <div className="card flush">
        <Loaded query={connections}>
          {(all) =>
            all.length === 0 ? (
              <Empty icon={Plug} title="No connections yet">
                Add an HTTP endpoint, a chat channel, a mailbox or an AWS service, and any route can send to it.
              </Empty>
            ) : (
              <Table label="Connections" columns={["Connection", "Health", "Success, 30 days", "Waiting", ""]}>
                {all.map((one) => (
                  <Row
                    key={one.id}
                    connection={one}
                    rate={stats?.destinations.find(({ connection }) => connection === one.id)?.success_rate}
                  />
                ))}
              </Table>
            )
          }
        </Loaded>
      </div>
      {adding && <Create taken={connections.data?.map(({ id }) => id) ?? []} onClose={() => setAdding(false)} />}
    </Page>
  );
}
