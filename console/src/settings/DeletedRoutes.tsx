import { Trash2 } from "lucide-react";
import { api, named, ok } from "../api/client";
import { useAction, useCanWrite, useRoutes } from "../api/queries";
import { sourceName } from "../lib/format";
import { Button } from "../ui/Button";
import { Ago, Card, Table } from "../ui/Layout";
import { Empty, Loaded } from "../ui/States";

export function DeletedRoutes() {
  const [routes, canWrite] = [useRoutes(true), useCanWrite()];
  const restore = useAction((id: string) => ok(api.POST("/routes/{name}/restore", named(id))), {
    say: "Route restored.",
  });
  return (
    <Card className="flush" title="Deleted routes" about="A restored route comes back with its rules and its URL.">
      <Loaded query={routes}>
        {(all) =>
          all.length === 0 ? (
            <Empty icon={Trash2} title="No deleted routes" />
          ) : (
            <Table label="Deleted routes" columns={["Route", "Source", "Deleted", ""]}>
              {all.map((route) => (
                <tr key={route.id}>
                  <td className="name">{route.name}</td>
                  <td>{sourceName(route)}</td>
                  <td className="muted">{route.deleted_at && <Ago time={route.deleted_at} />}</td>
                  <td>
                    <div className="row end">
                      {canWrite && (
                        <Button disabled={restore.isPending} onClick={() => restore.mutate(route.id)}>
                          Restore
                        </Button>
                      )}
                    </div>
                  </td>
                </tr>
              ))}
            </Table>
          )
        }
      </Loaded>
    </Card>
  );
}
