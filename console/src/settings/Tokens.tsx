import { useQuery } from "@tanstack/react-query";
import { KeyRound, Plus } from "lucide-react";
import { useState } from "react";
import { api, byId, ok, type Api } from "../api/client";
import { useAction, useCanWrite, useIsAdmin } from "../api/queries";
import { sentence } from "../lib/format";
import { Button, CopyField } from "../ui/Button";
import { Dialog, FormDialog } from "../ui/Dialog";
import { Input, Select } from "../ui/Fields";
import { Ago, Card, Table } from "../ui/Layout";
import { Empty, Loaded, Notice } from "../ui/States";

const ACCESS: [Api["Access"], string][] = [
  ["full", "Full: reads and changes this account"],
  ["read_only", "Read only"],
  ["admin", "Admin: every account, and plans"],
];

function Create({ onClose }: { onClose: () => void }) {
  const [name, setName] = useState("");
  const [access, setAccess] = useState("full");
  const options = ACCESS.slice(0, useIsAdmin() ? 3 : 2);
  const create = useAction(() => ok(api.POST("/tokens", { body: { name, access: access as Api["Access"] } })), {
    inline: true,
  });
  if (create.data?.token) {
    return (
      <Dialog title="Your new token" onClose={onClose}>
        <Notice tone="warn">Copy it now. It is not shown again.</Notice>
        <CopyField label="new token" value={create.data.token} />
      </Dialog>
    );
  }
  return (
    <FormDialog title="New token" submit="Create token" state={create} onSubmit={create.mutate} onClose={onClose}>
      <Input
        label="Name"
        required
        value={name}
        onChange={setName}
        hint="The config history shows it beside each change."
      />
      <Select label="Access" value={access} onChange={setAccess} options={options} />
    </FormDialog>
  );
}

function Revoke({ token, onClose }: { token: Api["TokenView"]; onClose: () => void }) {
  const revoke = useAction(() => ok(api.DELETE("/tokens/{id}", byId(token.id))), {
    inline: true,
    say: "Token revoked.",
    done: onClose,
  });
  return (
    <FormDialog
      danger
      title={`Revoke ${token.name}?`}
      submit="Revoke"
      state={revoke}
      onSubmit={revoke.mutate}
      onClose={onClose}
    >
      <p>Whatever uses this token loses its access. This cannot be undone.</p>
    </FormDialog>
  );
}

export function Tokens() {
  const canWrite = useCanWrite();
  const tokens = useQuery({ queryKey: ["tokens"], queryFn: () => ok(api.GET("/tokens")) });
  const [open, setOpen] = useState<"new" | Api["TokenView"]>();
  const close = () => setOpen(undefined);
  return (
    <Card
      className="flush"
      title="Tokens"
      about="For the console, the CLI and the API."
      actions={
        canWrite && (
          <Button icon={Plus} onClick={() => setOpen("new")}>
            New token
          </Button>
        )
      }
    >
      <Loaded query={tokens}>
        {({ data }) =>
          data.length === 0 ? (
            <Empty icon={KeyRound} title="No tokens yet">
              Make one for each person or program, and keep the root token for emergencies.
            </Empty>
          ) : (
            <Table label="Tokens" columns={["Name", "Access", "Account", "Created", ""]}>
              {data.map((token) => (
                <tr key={token.id}>
                  <td className="name">{token.name}</td>
                  <td>
                    <span className="badge idle">{sentence(token.access)}</span>
                  </td>
                  <td>{token.account}</td>
                  <td className="muted">
                    <Ago time={token.created_at} />
                  </td>
                  <td>
                    <div className="row end">{canWrite && <Button onClick={() => setOpen(token)}>Revoke…</Button>}</div>
                  </td>
                </tr>
              ))}
            </Table>
          )
        }
      </Loaded>
      {open === "new" ? <Create onClose={close} /> : open && <Revoke token={open} onClose={close} />}
    </Card>
  );
}
