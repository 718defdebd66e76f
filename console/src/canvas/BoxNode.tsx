import { Handle, Position, type Node, type NodeProps } from "@xyflow/react";
import { Funnel, Reply } from "lucide-react";
import { memo } from "react";
import { Verdict } from "../events/Trace";
import { KindIcon } from "../ui/KindIcon";
import type { Box } from "./graph";

export type FlowNode = Node<{ box: Box }>;

function Card({ data: { box }, isConnectable }: NodeProps<FlowNode>) {
  const { type, lit, warning } = box;
  return (
    <div className={`node ${lit ? "lit" : lit === false ? "unlit" : ""}`}>
      {type !== "source" && (
        <Handle type="target" position={Position.Left} isConnectable={isConnectable} isConnectableStart={false} />
      )}
      <div className="row node-head">
        {box.kind ? (
          <KindIcon kind={box.kind} />
        ) : (
          <span className="tile">
            <Funnel />
          </span>
        )}
        <div className="grow">
          <b className="block clip">{box.title}</b>
          <small className={`block clip ${warning ? "caution" : ""}`}>{warning ?? box.note}</small>
        </div>
        {type === "filter" && lit !== undefined && (
          <span className={`badge ${lit ? "good" : "idle"}`}>{lit ? "Match" : "No match"}</span>
        )}
      </div>
      {box.rows.map(({ subject, test, holds, isReply }, at) => (
        <div key={at} className="row node-row">
          {isReply ? <Reply className={`verdict ${holds ? "good" : "idle"}`} /> : <Verdict matched={holds} />}
          <div className="grow">
            <span className={`block clip ${isReply ? "" : "mono"}`}>{subject}</span>
            <small className="block clip">{test}</small>
          </div>
        </div>
      ))}
      {type !== "destination" && <Handle type="source" position={Position.Right} isConnectable={isConnectable} />}
    </div>
  );
}

const look = ({ data, isConnectable }: NodeProps<FlowNode>) => JSON.stringify([data, isConnectable]);

/** Each keystroke makes every box anew, and changes few. */
export const BoxNode = memo(Card, (before, after) => look(before) === look(after));
