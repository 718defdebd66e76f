// The canvas tab: the sample, the graph, and the inspector of the selected node.

import { Trash2, X } from "lucide-react";
import { useState, type ReactNode } from "react";
import { useCanWrite } from "../api/queries";
import { useEditing } from "../config/Bound";
import {
  addBranch,
  addCondition,
  addMapping,
  branchNames,
  branchPath,
  disconnect,
  ownTransform,
  targets,
  destinationPath,
  type Use,
} from "../config/route";
import type { Leaf } from "../lib/json";
import { Button } from "../ui/Button";
import { isChat } from "../ui/KindIcon";
import { Failure } from "../ui/States";
import { AddDestination } from "./AddDestination";
import { Canvas } from "./Canvas";
import { DestinationForm } from "./DestinationForm";
import { FilterForm } from "./FilterForm";
import { branchOf, filterId } from "./graph";
import { SamplePanel } from "./SamplePanel";
import { SourceForm } from "./SourceForm";
import { usePreview, type Sample } from "./useTrial";

function Inspector({
  title,
  wide,
  onRemove,
  onClose,
  children,
}: {
  title: string;
  wide?: boolean;
  onRemove?: () => void;
  onClose: () => void;
  children: ReactNode;
}) {
  const canWrite = useCanWrite();
  return (
    <section
      className={`inspector ${wide ? "wide" : ""}`}
      aria-label="Inspector"
      tabIndex={-1}
      onKeyDown={(event) => event.key === "Escape" && onClose()}
    >
      <header className="row">
        <h2 className="grow clip">{title}</h2>
        {canWrite && onRemove && (
          <Button
            look="quiet"
            icon={Trash2}
            label="Remove from the route"
            onClick={() => {
              onRemove();
              onClose();
            }}
          />
        )}
        <Button look="quiet" icon={X} label="Close the inspector" onClick={onClose} />
      </header>
      <div>
        <fieldset className="stack" disabled={!canWrite}>
          {children}
        </fieldset>
      </div>
    </section>
  );
}

export function Workbench({ route, sample }: { route: string; sample: Sample }) {
  const { draft, change } = useEditing();
  const canWrite = useCanWrite();
  const { result: preview, error } = usePreview(route, draft, sample);
  const [selection, setSelection] = useState<{ id?: string; use?: Use }>({});
  const [adding, setAdding] = useState<{ branch?: number }>();
  const select = (id?: string, use?: Use) => setSelection({ id, use });
  const close = () => select();

  const names = branchNames(draft, route);
  const branch = (branchOf(selection.id) ?? Infinity) < names.length ? branchOf(selection.id) : undefined;
  const target = targets(draft, route).find(({ key }) => key === selection.id);
  const use =
    target?.uses.find(({ branch, index }) => branch === selection.use?.branch && index === selection.use.index) ??
    target?.uses.find(({ branch }) => preview?.branches[branch]?.matched) ??
    target?.uses[0];

  const addFilter = (field?: Leaf) => {
    const next = addBranch(draft, route);
    change(field ? addCondition(next, route, names.length, field.path, field.json) : next);
    select(filterId(names.length));
  };
  const pick = (field: Leaf) => {
    if (target && use)
      change(
        addMapping(
          ownTransform(draft, route, use, { base: "none" }),
          [...destinationPath(route, use), "transform"],
          field.path,
          isChat(target.kind),
        ),
      );
    else if (branch !== undefined) change(addCondition(draft, route, branch, field.path, field.json));
    else addFilter(field);
  };
  const hint = target
    ? "Click a field to put it in the body."
    : branch === undefined
      ? "Click a field to start a filter on it."
      : "Click a field to add a condition.";

  return (
    <div className="workbench">
      <SamplePanel sample={sample} preview={preview} hint={hint} onPick={canWrite ? pick : undefined} />
      <div className="stage">
        <Canvas
          route={route}
          preview={preview}
          selected={selection.id}
          onSelect={select}
          onAddFilter={() => addFilter()}
          onAddDestination={(branch) => setAdding({ branch })}
        />
        <Failure error={error} />
      </div>
      {selection.id === "source" && (
        <Inspector title="Source" onClose={close}>
          <SourceForm route={route} />
        </Inspector>
      )}
      {branch !== undefined && (
        <Inspector
          key={branch}
          title="Filter"
          onClose={close}
          onRemove={() => change(draft.set(branchPath(route, branch), undefined))}
        >
          <FilterForm route={route} branch={branch} trace={preview?.branches[branch]} />
        </Inspector>
      )}
      {target && use && (
        <Inspector
          key={target.key}
          wide
          title={`Send to ${target.label}`}
          onClose={close}
          onRemove={() => change(disconnect(draft, route, [use]))}
        >
          <DestinationForm
            route={route}
            target={target}
            use={use}
            onUse={(next) => select(target.key, next)}
            preview={preview}
          />
        </Inspector>
      )}
      {adding && (
        <AddDestination route={route} branch={adding.branch} onAdded={select} onClose={() => setAdding(undefined)} />
      )}
    </div>
  );
}
