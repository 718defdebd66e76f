import { useQuery } from "@tanstack/react-query";
import { ScrollText } from "lucide-react";
import { useState } from "react";
import { api, ok } from "../api/client";
import { useAction, useCanWrite } from "../api/queries";
import { Changes } from "../config/Changes";
import { Button } from "../ui/Button";
import { Dialog, FormDialog } from "../ui/Dialog";
import { Ago, Card, Table } from "../ui/Layout";
import { Payload } from "../ui/Payload";
import { Empty, Loaded, Message, Notice } from "../ui/States";

interface Props {
  version: number;
  onClose: () => void;
}

function View({ version, onClose }: Props) {
  const config = useQuery({
    queryKey: ["config", version],
    queryFn: () => ok(api.GET("/config", { params: { query: { version } } })),
  });
  return (
    <Dialog look="wide" title={`Version ${version}`} onClose={onClose}>
      <Loaded query={config}>{({ yaml }) => <Payload label="hookweir.yaml" text={yaml} />}</Loaded>
    </Dialog>
  );
}

function RollBack({ version, onClose }: Props) {
  const call = (dry_run: boolean) => ok(api.POST("/config/rollback", { body: { version, dry_run } }));
  const plan = useQuery({ queryKey: ["trial", "rollback", version], queryFn: () => call(true), gcTime: 0 });
  const run = useAction(() => call(false), { inline: true, say: `Rolled back to version ${version}.`, done: onClose });
  return (
    <FormDialog
      look="wide"
      title={`Roll back to version ${version}`}
      submit="Roll back"
      disabled={!plan.data?.changes.length}
      state={run}
      onSubmit={run.mutate}
      onClose={onClose}
    >
      <Notice tone="info">
        This makes a new version with that one’s routes. Connections and secrets stay as they are.
      </Notice>
      <Loaded query={plan}>{(applied) => <Changes applied={applied} />}</Loaded>
    </FormDialog>
  );
}

export function History() {
  const canWrite = useCanWrite();
  const versions = useQuery({ queryKey: ["versions"], queryFn: () => ok(api.GET("/config/versions")) });
  const [open, setOpen] = useState<{ Body: typeof View; version: number }>();
  return (
    <Card
      className="flush"
      title="Config history"
      about="Every change makes a version, whether it came from here, the CLI or the API."
    >
      <Loaded query={versions}>
        {({ data }) =>
          data.length === 0 ? (
            <Empty icon={ScrollText} title="Nothing has been configured yet" />
          ) : (
            <Table label="Versions" columns={["Version", "Change", "By", "When", ""]}>
              {data.map(({ version, summary, by, at }, place) => (
                <tr key={version}>
                  <td className="name">
                    Version {version} {place === 0 && <span className="badge info">Current</span>}
                  </td>
                  <td className="prose">
                    <Message text={summary} />
                  </td>
                  <td>{by}</td>
                  <td className="muted">
                    <Ago time={at} />
                  </td>
                  <td>
                    <div className="row end">
                      {canWrite && place > 0 && (
                        <Button look="quiet" onClick={() => setOpen({ Body: RollBack, version })}>
                          Roll back…
                        </Button>
                      )}
                      <Button onClick={() => setOpen({ Body: View, version })}>View</Button>
                    </div>
                  </td>
                </tr>
              ))}
            </Table>
          )
        }
      </Loaded>
      {open && <open.Body version={open.version} onClose={() => setOpen(undefined)} />}
    </Card>
  );
}
