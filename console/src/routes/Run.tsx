import { Zap } from "lucide-react";
import { useState } from "react";
import { api, named, ok } from "../api/client";
import { useAction } from "../api/queries";
import { go, here } from "../lib/router";
import { Button } from "../ui/Button";
import { FormDialog } from "../ui/Dialog";
import { BLANK_REQUEST, RequestFields, requestOf } from "./RequestFields";

export function Run({ route, look }: { route: string; look?: "quiet" }) {
  const [open, setOpen] = useState(false);
  const [typed, setTyped] = useState(BLANK_REQUEST);
  const run = useAction(
    () => {
      const request = requestOf(typed);
      // Without a body the server sends `{}`, which a schema would hold against a GET.
      const body = request.body || (["GET", "DELETE"].includes(request.method) ? "" : undefined);
      return ok(api.POST("/routes/{name}/run", { ...named(route), body: { ...request, body } }));
    },
    {
      inline: true,
      done: ({ id }) => {
        setOpen(false);
        go(here({ event: id }));
      },
    },
  );
  return (
    <>
      <Button look={look} icon={look ? undefined : Zap} aria-label={`Run ${route}`} onClick={() => setOpen(true)}>
        Run
      </Button>
      {open && (
        <FormDialog
          title={`Run ${route}`}
          submit="Run"
          state={run}
          onSubmit={run.mutate}
          onClose={() => setOpen(false)}
        >
          <p className="muted">This fires one real event through the saved rules, with no need for a signature.</p>
          <RequestFields label="Payload" placeholder="{}" value={typed} onChange={setTyped} />
        </FormDialog>
      )}
    </>
  );
}
