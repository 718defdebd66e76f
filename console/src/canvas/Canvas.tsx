import { Background, ReactFlow, ReactFlowProvider, useReactFlow, type Edge, type XYPosition } from "@xyflow/react";
import { Funnel, LayoutGrid, Minus, Plus, Send } from "lucide-react";
import { useEffect, useMemo, useRef, useState, type DragEvent, type KeyboardEvent } from "react";
import type { Api } from "../api/client";
import { useCanWrite } from "../api/queries";
import { useEditing } from "../config/Bound";
import { branchPath, connect, disconnect, targets } from "../config/route";
import { Button } from "../ui/Button";
import { BoxNode, type FlowNode } from "./BoxNode";
import { branchOf, graph } from "./graph";

const NODE_TYPES = { box: BoxNode };
const FIT = { padding: "24px", maxZoom: 1.1, minZoom: 0.4 } as const;
const NARROW_PX = 600;
const DRAGGED = "application/x-hookweir-node";

interface Props {
  route: string;
  preview?: Api["Explanation"];
  selected?: string;
  onSelect: (id?: string) => void;
  onAddFilter: () => void;
  onAddDestination: (branch?: number) => void;
}

const idAt = (target: EventTarget | null) =>
  (target instanceof Element && target.closest<HTMLElement>("[data-id]")?.dataset.id) || undefined;

function Flow({ route, preview, selected, onSelect, onAddFilter, onAddDestination }: Props) {
  const { draft, change } = useEditing();
  const canWrite = useCanWrite();
  const { fitView, zoomIn, zoomOut } = useReactFlow();
  const frame = useRef<HTMLDivElement>(null);
  const { boxes, wires } = useMemo(() => graph(draft, route, preview), [draft, route, preview]);

  // Nodes stay where they are dragged until the graph changes shape.
  const shape = boxes.map(({ id, height }) => id + height).join();
  const [dragged, setDragged] = useState<{ shape: string; to: Record<string, XYPosition> }>();
  const moved = dragged?.shape === shape ? dragged.to : undefined;
  // Where the whole graph would be too small to read, the view closes in on the selected node and what feeds it.
  const near = wires
    .filter(({ target }) => target === selected)
    .flatMap(({ source, target }) => [source, target])
    .join("\n");
  const bottom = Math.max(...boxes.map(({ y, height }) => y + height));
  const fitted = useRef("");
  useEffect(() => {
    let timer: number;
    const observer = new ResizeObserver(([entry]) => {
      const { width, height } = entry!.contentRect;
      const nodes =
        near && (width < NARROW_PX || bottom > 1.5 * height) ? near.split("\n").map((id) => ({ id })) : undefined;
      const view = JSON.stringify([shape, width, height, nodes]);
      if (view === fitted.current) return;
      clearTimeout(timer);
      timer = window.setTimeout(() => {
        fitted.current = view;
        void fitView({ ...FIT, nodes });
      }, 30);
    });
    observer.observe(frame.current!);
    return () => {
      observer.disconnect();
      clearTimeout(timer);
    };
  }, [shape, near, bottom, fitView]);

  const nodes = useMemo(
    () =>
      boxes.map((box): FlowNode => {
        const size = { width: box.width, height: box.height };
        return {
          id: box.id,
          type: "box",
          data: { box },
          position: moved?.[box.id] ?? { x: box.x, y: box.y },
          ...size,
          measured: size,
          selected: box.id === selected,
          ariaLabel: `${box.type} ${box.title}`,
        };
      }),
    [boxes, moved, selected],
  );
  const edges = wires.map(({ id, source, target, lit }): Edge => ({
    id,
    source,
    target,
    className: lit ? "lit" : lit === false ? "unlit" : "",
    selected: id === selected,
  }));

  const remove = (id: string) => {
    const [branch, wire] = [branchOf(id), wires.find((one) => one.id === id)];
    const uses = wire?.use ? [wire.use] : targets(draft, route).find(({ key }) => key === id)?.uses;
    if (branch !== undefined) change(draft.set(branchPath(route, branch), undefined));
    else if (uses) change(disconnect(draft, route, uses));
    onSelect(undefined);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const id = idAt(event.target) ?? selected;
    if (event.key === "Enter" && idAt(event.target)) {
      onSelect(id);
      requestAnimationFrame(() => document.querySelector<HTMLElement>(".inspector")?.focus());
    }
    if (id && canWrite && ["Delete", "Backspace"].includes(event.key)) remove(id);
  };
  const palette = (sort: string) => ({
    draggable: true,
    onDragStart: (event: DragEvent) => event.dataTransfer.setData(DRAGGED, sort),
  });
  const onDrop = (event: DragEvent) => {
    const sort = event.dataTransfer.getData(DRAGGED);
    if (sort === "filter") onAddFilter();
    if (sort === "destination") onAddDestination(branchOf(idAt(event.target)));
  };

  return (
    <div
      ref={frame}
      className="canvas"
      tabIndex={-1}
      onKeyDown={onKeyDown}
      onDrop={onDrop}
      onDragOver={(event) => event.dataTransfer.types.includes(DRAGGED) && event.preventDefault()}
    >
      {canWrite && (
        <div className="row palette">
          <Button icon={Funnel} {...palette("filter")} onClick={onAddFilter}>
            Add filter
          </Button>
          <Button icon={Send} {...palette("destination")} onClick={() => onAddDestination(branchOf(selected))}>
            Add destination
          </Button>
        </div>
      )}
      <ReactFlow
        nodes={nodes}
        edges={edges}
        nodeTypes={NODE_TYPES}
        fitView
        fitViewOptions={FIT}
        minZoom={0.2}
        deleteKeyCode={null}
        nodesConnectable={canWrite}
        edgesFocusable={false}
        connectionRadius={40}
        connectOnClick={false}
        aria-label="Rule canvas"
        onNodeClick={(_, { id }) => onSelect(id)}
        onEdgeClick={(_, { id }) => onSelect(id)}
        onPaneClick={() => onSelect(undefined)}
        onNodesChange={(changes) => {
          const to = Object.fromEntries(changes.applyTo(nodes).map(({ id, position }) => [id, position]));
          if (nodes.some(({ id, position }) => to[id] && to[id] !== position)) setDragged({ shape, to });
        }}
        isValidConnection={({ source, target }) => source !== "source" && branchOf(target) === undefined}
        onConnectEnd={(event, { fromNode, toNode }) => {
          const point = "changedTouches" in event ? event.changedTouches[0]! : event;
          const end =
            toNode?.id ??
            idAt(document.elementFromPoint(point.clientX, point.clientY)?.closest(".react-flow__node") ?? null);
          const [branch, target] = [branchOf(fromNode?.id), targets(draft, route).find(({ key }) => key === end)];
          if (branch !== undefined && target) change(connect(draft, route, branch, target));
          else if (!end) (branch === undefined ? onAddFilter : onAddDestination)(branch);
        }}
      >
        <Background gap={20} size={1.4} />
      </ReactFlow>
      {boxes.length === 1 && (
        <p className="canvas-hint muted">
          Events are stored and go nowhere yet. Click a field of the sample, or drag from the source’s dot, to start a
          rule.
        </p>
      )}
      <div className="row zoom">
        <Button icon={Minus} label="Zoom out" onClick={() => void zoomOut()} />
        <Button icon={Plus} label="Zoom in" onClick={() => void zoomIn()} />
        <Button
          icon={LayoutGrid}
          label="Tidy and fit"
          onClick={() => {
            setDragged(undefined);
            setTimeout(() => void fitView(FIT), 30);
          }}
        />
      </div>
    </div>
  );
}

export const Canvas = (props: Props) => (
  <ReactFlowProvider>
    <Flow {...props} />
  </ReactFlowProvider>
);
