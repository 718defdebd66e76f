import { useQuery } from "@tanstack/react-query";
import { Plus } from "lucide-react";
import { useState } from "react";
import { api, byId, ok, type Api } from "../api/client";
import { useAction } from "../api/queries";
import { count } from "../lib/format";
import { Button } from "../ui/Button";
import { FormDialog } from "../ui/Dialog";
import { Input } from "../ui/Fields";
import { Card, Table } from "../ui/Layout";
import { Loaded } from "../ui/States";

export const usePlans = () =>
  useQuery({ queryKey: ["plans"], queryFn: async () => (await ok(api.GET("/plans"))).data });

interface Props {
  plan?: Api["PlanView"];
  onClose: () => void;
}

function Edit({ plan, onClose }: Props) {
  const taken = usePlans().data?.map(({ name }) => name) ?? [];
  const [form, setForm] = useState({
    name: plan?.name ?? "",
    quota: String(plan?.monthly_quota ?? ""),
    rate: plan?.rate ?? "",
    routes: String(plan?.max_routes ?? ""),
    price: plan?.price ?? "",
  });
  const bound = (key: keyof typeof form) => ({
    value: form[key],
    onChange: (value: string) => setForm({ ...form, [key]: value }),
  });
  const limit = (text: string) => (text ? Number(text) : null);
  const save = useAction(
    async () => {
      if (!plan && taken.includes(form.name)) throw new Error("A plan has that name already.");
      const body = {
        monthly_quota: limit(form.quota),
        max_routes: limit(form.routes),
        rate: form.rate || null,
        price: form.price || null,
      };
      await ok(api.PUT("/plans/{id}", { ...byId(form.name), body }));
    },
    { inline: true, say: "Plan saved.", done: onClose },
  );
  return (
    <FormDialog
      title={plan ? `Edit ${plan.name}` : "New plan"}
      submit="Save"
      state={save}
      onSubmit={save.mutate}
      onClose={onClose}
    >
      {!plan && <Input label="Name" required {...bound("name")} />}
      <div className="pair">
        <Input label="Events a month" type="number" min={0} placeholder="Unlimited" {...bound("quota")} />
        <Input label="Routes" type="number" min={0} placeholder="Unlimited" {...bound("routes")} />
        <Input label="Rate" placeholder="Unlimited" hint="Such as 10/s." {...bound("rate")} />
        <Input label="Price" hint="A label. Hookweir bills nobody." {...bound("price")} />
      </div>
    </FormDialog>
  );
}

function Delete({ plan, onClose }: Props) {
  const remove = useAction(() => ok(api.DELETE("/plans/{id}", byId(plan!.name))), {
    inline: true,
    say: "Plan deleted.",
    done: onClose,
  });
  return (
    <FormDialog
      danger
      title={`Delete ${plan!.name}?`}
      submit="Delete"
      state={remove}
      onSubmit={remove.mutate}
      onClose={onClose}
    >
      <p>Move its accounts to another plan first.</p>
    </FormDialog>
  );
}

export function Plans() {
  const plans = usePlans();
  const [open, setOpen] = useState<{ Body: typeof Edit; plan?: Api["PlanView"] }>();
  const limit = (most?: number | null) => (most == null ? "Unlimited" : count(most));
  return (
    <Card
      className="flush"
      title="Plans"
      about="The limits that accounts can be put on."
      actions={
        <Button icon={Plus} onClick={() => setOpen({ Body: Edit })}>
          New plan
        </Button>
      }
    >
      <Loaded query={plans}>
        {(all) => (
          <Table label="Plans" columns={["Plan", "Events a month", "Rate", "Routes", "Price", ""]}>
            {all.map((plan) => (
              <tr key={plan.name}>
                <td className="name">{plan.name}</td>
                <td>{limit(plan.monthly_quota)}</td>
                <td>{plan.rate ?? "Unlimited"}</td>
                <td>{limit(plan.max_routes)}</td>
                <td>{plan.price ?? "–"}</td>
                <td>
                  <div className="row end">
                    <Button look="quiet" onClick={() => setOpen({ Body: Delete, plan })}>
                      Delete…
                    </Button>
                    <Button onClick={() => setOpen({ Body: Edit, plan })}>Edit</Button>
                  </div>
                </td>
              </tr>
            ))}
          </Table>
        )}
      </Loaded>
      {open && <open.Body plan={open.plan} onClose={() => setOpen(undefined)} />}
    </Card>
  );
}
