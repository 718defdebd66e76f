import { Plus, SearchX } from "lucide-react";
import { useState } from "react";
import type { Api } from "../api/client";
import { useCanWrite, useRoutes } from "../api/queries";
import { plural, sourceName } from "../lib/format";
import { href } from "../lib/router";
import { NoRoutes } from "../overview/Overview";
import { Status, Verified } from "../ui/Badge";
import { CopyButton } from "../ui/Button";
import { Input } from "../ui/Fields";
import { KindIcon } from "../ui/KindIcon";
import { Ago, Page, Table } from "../ui/Layout";
import { Empty, Loaded } from "../ui/States";
import { Run } from "./Run";

function Row({ route }: { route: Api["RouteView"] }) {
  const { name, source, status, paused_reason, verified, branches, changed_at, url } = route;
  return (
    <tr>
      <td>
        <div className="row">
          {source === "webhook" ? (
            <span className="tile" aria-hidden>
              {sourceName(route).charAt(0)}
            </span>
          ) : (
            <KindIcon kind={source} />
          )}
          <div>
            <a className="name" href={href(["routes", name])}>
              {name}
            </a>
            <small className="block">{sourceName(route)}</small>
          </div>
        </div>
      </td>
      <td title={paused_reason ?? undefined}>
        <Status of={status} />
      </td>
      <td>{source === "webhook" ? <Verified is={verified} /> : <span className="muted">No URL</span>}</td>
      <td>
        {branches ? (
          plural(branches, "branch", "branches")
        ) : (
          <a href={href(["routes", name, "setup"])}>Finish setting up</a>
        )}
      </td>
      <td className="muted">
        <Ago time={changed_at} />
      </td>
      <td>
        <div className="row end">
          {useCanWrite() && <Run look="quiet" route={name} />}
          <a className="button quiet" href={href(["events"], { route: name })}>
            Events
          </a>
          {url && <CopyButton text={() => url}>Copy URL</CopyButton>}
        </div>
      </td>
    </tr>
  );
}

export function RouteList() {
  const routes = useRoutes();
  const [search, setSearch] = useState("");
  const shown =
    routes.data?.filter((route) =>
      `${route.name} ${route.provider} ${sourceName(route)}`.toLowerCase().includes(search.toLowerCase()),
    ) ?? [];
  const actions = (
    <>
      {(routes.data?.length ?? 0) > 8 && (
        <Input bare label="Find a route" type="search" placeholder="Find a route" value={search} onChange={setSearch} />
      )}
      {useCanWrite() && (
        <a className="button primary" href="#/new">
          <Plus />
          New route
        </a>
      )}
    </>
  );
  return (
    <Page title="Routes" about="Each has a source of events, and rules for where they go." actions={actions}>
      <Loaded query={routes}>
        {(all) =>
          all.length === 0 ? (
            <NoRoutes />
          ) : (
            <div className="card flush">
              <Table label="Routes" columns={["Route", "Status", "Sender", "Rules", "Changed", ""]}>
                {shown.map((route) => (
                  <Row key={route.id} route={route} />
                ))}
              </Table>
              {shown.length === 0 && <Empty icon={SearchX} title="No route has that name" />}
            </div>
          )
        }
      </Loaded>
    </Page>
  );
}
