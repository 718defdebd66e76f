import { useQuery } from "@tanstack/react-query";
import { HeartPulse } from "lucide-react";
import { useState } from "react";
import { api, ok, type Api } from "../api/client";
import { SLOW_MS, useAction, useIsAdmin } from "../api/queries";
import { count, percent, plural } from "../lib/format";
import { Button } from "../ui/Button";
import { FormDialog } from "../ui/Dialog";
import { Ago, Card, Facts } from "../ui/Layout";
import { Loaded, Message, Notice } from "../ui/States";
import { toast } from "../ui/Toasts";

async function resurrect() {
  let [checked, recovered] = [0, 0];
  for (;;) {
    const run = await ok(api.POST("/resurrect", { body: {} }));
    checked += run.checked;
    recovered += run.missing + run.stuck + run.restored + run.dead_letters_redriven;
    if (run.complete) return `Checked ${plural(checked, "event")} and brought back ${count(recovered)}.`;
  }
}

const light = (fine: boolean, yes: string, no: string) => (
  <span className={`badge dot ${fine ? "good" : "bad"}`}>{fine ? yes : no}</span>
);

function Health({ status }: { status: Api["SystemStatus"] }) {
  const { integrity } = status;
  return (
    <>
      <Facts
        of={[
          [
            "Database",
            light(
              status.store_reachable && !status.store_needs_restore,
              "Connected",
              status.store_reachable ? "Needs a restore" : "Unreachable",
            ),
          ],
          ["Event log", light(status.log_writable, "Writable", "Not writable")],
          ["Queue", !status.queue_reachable && light(false, "", "Unreachable")],
          [
            "Sync integrity",
            integrity
              ? `${percent(integrity.share)}${integrity.missing ? `, ${count(integrity.missing)} missing` : ""}`
              : "Not checked",
          ],
          [
            "Backlog",
            <>
              {plural(status.backlog, "event")}
              {status.backlog_since && (
                <>
                  , oldest <Ago time={status.backlog_since} />
                </>
              )}
            </>,
          ],
          ["Dead letters", status.dead_letters > 0 && count(status.dead_letters)],
        ]}
      />
      {status.errors.map((text) => (
        <Notice key={text} tone="bad">
          <Message text={text} />
        </Notice>
      ))}
      {status.alerts.slice(0, 3).map(({ at, message }) => (
        <Notice key={at + message} tone="warn">
          <Message text={message} />{" "}
          <small>
            <Ago time={at} />
          </small>
        </Notice>
      ))}
    </>
  );
}

export function Storage() {
  const status = useQuery({
    queryKey: ["status"],
    queryFn: () => ok(api.GET("/status")),
    refetchInterval: 3 * SLOW_MS,
  });
  const [asking, setAsking] = useState(false);
  const run = useAction(resurrect, {
    inline: true,
    done: (summary) => {
      toast(summary);
      setAsking(false);
    },
  });
  return (
    <Card
      title="Storage"
      actions={
        useIsAdmin() && (
          <Button icon={HeartPulse} onClick={() => setAsking(true)}>
            Resurrect
          </Button>
        )
      }
    >
      <Loaded query={status}>{(data) => <Health status={data} />}</Loaded>
      {asking && (
        <FormDialog
          title="Resurrect from the log"
          submit="Resurrect"
          state={run}
          onSubmit={run.mutate}
          onClose={() => setAsking(false)}
        >
          <p>
            Compares the event log with the database, restores what is missing, and queues what is stuck. It is safe to
            run at any time.
          </p>
        </FormDialog>
      )}
    </Card>
  );
}
