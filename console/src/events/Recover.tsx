import { ShieldCheck } from "lucide-react";
import { useState } from "react";
import { api, named, ok } from "../api/client";
import { useAction } from "../api/queries";
import { count, plural } from "../lib/format";
import { Button } from "../ui/Button";
import { FormDialog } from "../ui/Dialog";
import { toast } from "../ui/Toasts";

async function recover(route: string) {
  let [recovered, rejected] = [0, 0];
  let cursor: string | null | undefined;
  do {
    const page = await ok(api.POST("/routes/{name}/recover", { ...named(route), body: { cursor } }));
    recovered += page.recovered;
    rejected += page.still_rejected;
    cursor = page.next;
  } while (cursor);
  return `Recovered ${plural(recovered, "request")}; ${count(rejected)} still rejected.`;
}

export function Recover({ route }: { route: string }) {
  const [asking, setAsking] = useState(false);
  const run = useAction(() => recover(route), {
    inline: true,
    done: (summary) => {
      toast(summary);
      setAsking(false);
    },
  });
  return (
    <>
      <Button icon={ShieldCheck} onClick={() => setAsking(true)}>
        Verify again…
      </Button>
      {asking && (
        <FormDialog
          title="Verify rejected requests again"
          submit="Verify again"
          state={run}
          onSubmit={run.mutate}
          onClose={() => setAsking(false)}
        >
          <p>
            Checks every rejected request that was kept for <b>{route}</b> against today’s secret, and routes those that
            pass. Correct the secret first.
          </p>
        </FormDialog>
      )}
    </>
  );
}
