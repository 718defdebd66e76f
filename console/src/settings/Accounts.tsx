import { useQuery } from "@tanstack/react-query";
import { Plus } from "lucide-react";
import { useState } from "react";
import { api, byId, ok, type Api } from "../api/client";
import { useAction, useMe } from "../api/queries";
import { actIn } from "../api/session";
import { count } from "../lib/format";
import { go } from "../lib/router";
import { Button } from "../ui/Button";
import { FormDialog } from "../ui/Dialog";
import { Checkbox, Input, Select } from "../ui/Fields";
import { Card, Table } from "../ui/Layout";
import { Loaded } from "../ui/States";
import { usePlans } from "./Plans";

function Edit({ account, onClose }: { account?: Api["AccountView"]; onClose: () => void }) {
  const plans = usePlans().data ?? [];
  const [id, setId] = useState(account?.id ?? "");
  const [name, setName] = useState(account?.name ?? "");
  const [plan, setPlan] = useState(account ? (account.plan ?? "none") : "all-in");
  const [unpaid, setUnpaid] = useState(account?.unpaid ?? false);
  const body = { name: name || undefined, plan };
  const save = useAction(
    () =>
      ok(
        account
          ? api.PATCH("/accounts/{id}", { ...byId(id), body: { ...body, unpaid } })
          : api.POST("/accounts", { body: { ...body, id } }),
      ),
    { inline: true, say: "Account saved.", done: onClose },
  );
  return (
    <FormDialog
      title={account ? `Edit ${id}` : "New account"}
      submit="Save"
      state={save}
      onSubmit={save.mutate}
      onClose={onClose}
    >
      {!account && <Input label="Id" required value={id} onChange={setId} hint="It cannot be changed later." />}
      <Input label="Name" value={name} onChange={setName} />
      <Select
        label="Plan"
        value={plan}
        onChange={setPlan}
        options={[["none", "None: no limits"], ...plans.map(({ name }) => [name, name] as const)]}
      />
      {account && <Checkbox label="Unpaid: store new events, and hold them" value={unpaid} onChange={setUnpaid} />}
    </FormDialog>
  );
}

export function Accounts() {
  const current = useMe().data?.account;
  const accounts = useQuery({ queryKey: ["accounts"], queryFn: () => ok(api.GET("/accounts")) });
  const [open, setOpen] = useState<{ account?: Api["AccountView"] }>();
  return (
    <Card
      className="flush"
      title="Accounts"
      about="Each has its own routes, events, tokens and quota."
      actions={
        <Button icon={Plus} onClick={() => setOpen({})}>
          New account
        </Button>
      }
    >
      <Loaded query={accounts}>
        {({ data }) => (
          <Table label="Accounts" columns={["Account", "Plan", "Routes", ""]}>
            {data.map((account) => (
              <tr key={account.id}>
                <td>
                  <span className="name">{account.name}</span>
                  <small className="block">{account.id}</small>
                </td>
                <td>
                  {account.plan ?? "No limits"} {account.unpaid && <span className="badge dot bad">Unpaid</span>}
                </td>
                <td>{count(account.routes)}</td>
                <td>
                  <div className="row end">
                    {account.id !== current && (
                      <Button
                        look="quiet"
                        onClick={() => {
                          go("#/");
                          actIn(account.id);
                        }}
                      >
                        Act in this account
                      </Button>
                    )}
                    <Button disabled={account.id === "default"} onClick={() => setOpen({ account })}>
                      Edit
                    </Button>
                  </div>
                </td>
              </tr>
            ))}
          </Table>
        )}
      </Loaded>
      {open && <Edit account={open.account} onClose={() => setOpen(undefined)} />}
    </Card>
  );
}
