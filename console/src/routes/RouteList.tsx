import { Plus, SearchX } from "lucide-react";
import { useState } from "react";
import { useCanWrite, useRoutes } from "../api/queries";
import { brand, plural } from "../lib/format";
import { href } from "../lib/router";
import { NoRoutes } from "../overview/Overview";
import { Status, Verified } from "../ui/Badge";
import { CopyButton } from "../ui/Button";
import { Input } from "../ui/Fields";
import { Ago, Page, Table } from "../ui/Layout";
import { Empty, Loaded } from "../ui/States";

export function RouteList() {
  const routes = useRoutes();
  const [search, setSearch] = useState("");
  const shown =
    routes.data?.filter(({ name, provider }) => `${name} ${provider}`.toLowerCase().includes(search.toLowerCase())) ??
    [];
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
    <Page title="Routes" about="Each has a URL that takes webhooks, and rules for where they go." actions={actions}>
      <Loaded query={routes}>
        {(all) =>
          all.length === 0 ? (
            <NoRoutes />
          ) : (
            <div className="card flush">
              <Table label="Routes" columns={["Route", "Status", "Sender", "Rules", "Changed", ""]}>
                {shown.map(({ id, name, provider, status, paused_reason, verified, branches, changed_at, url }) => (
                  <tr key={id}>
                    <td>
                      <div className="row">
                        <span className="tile" aria-hidden>
                          {brand(provider).slice(0, 1)}
                        </span>
                        <div>
                          <a className="name" href={href(["routes", name])}>
                            {name}
                          </a>
                          <small className="block">{brand(provider)}</small>
                        </div>
                      </div>
                    </td>
                    <td title={paused_reason ?? undefined}>
                      <Status of={status} />
                    </td>
                    <td>
                      <Verified is={verified} />
                    </td>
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
                        <a className="button quiet" href={href(["events"], { route: name })}>
                          Events
                        </a>
                        {url && <CopyButton text={() => url}>Copy URL</CopyButton>}
                      </div>
                    </td>
                  </tr>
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
