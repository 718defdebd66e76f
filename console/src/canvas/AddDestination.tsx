import { useState } from "react";
import { useRoutes } from "../api/queries";
import { useEditing } from "../config/Bound";
import { addBranch, branchNames, branchPath, describe, type Use } from "../config/route";
import { useNewDestination } from "../connections/NewDestination";
import { FormDialog } from "../ui/Dialog";
import { Select } from "../ui/Fields";

interface Props {
  route: string;
  branch?: number;
  onAdded: (key: string, use: Use) => void;
  onClose: () => void;
}

export function AddDestination({ route, branch: given, onAdded, onClose }: Props) {
  const { draft, change } = useEditing();
  const names = branchNames(draft, route);
  const [branch, setBranch] = useState(given ?? Math.max(0, names.length - 1));
  const [error, setError] = useState<Error | null>(null);
  const { fields, add } = useNewDestination({
    connections: draft.keys(["connections"]),
    routes:
      useRoutes()
        .data?.map(({ name }) => name)
        .filter((name) => name !== route) ?? [],
  });
  const submit = () => {
    try {
      const [withConnection, to] = add(branch === names.length ? addBranch(draft, route, "everything") : draft);
      const list = [...branchPath(route, branch), "to"];
      const [index, next] = [withConnection.list(list).length, withConnection.push(list, to)];
      change(next);
      onAdded(describe(next, [...list, index]).key, { branch, index });
      onClose();
    } catch (thrown) {
      setError(thrown as Error);
    }
  };
  return (
    <FormDialog
      title="Add a destination"
      submit="Add"
      state={{ isPending: false, error }}
      onSubmit={submit}
      onClose={onClose}
    >
      {fields}
      <Select
        label="For events that pass"
        value={String(branch)}
        onChange={(at) => setBranch(Number(at))}
        options={[...names, "Every event (a new branch)"].map((name, at) => [String(at), name])}
      />
    </FormDialog>
  );
}
