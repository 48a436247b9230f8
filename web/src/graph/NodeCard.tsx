import { Handle, type Node, type NodeProps, Position, useUpdateNodeInternals } from "@xyflow/react";
import { CircleAlert, TriangleAlert } from "lucide-react";
import { memo, useEffect, useRef } from "react";
import { branchesOf, type DesignNode, idOf, readsTopic, typeOf } from "../design/design";
import { asTexts } from "../json/value";
import { lookOf } from "./looks";
import { NodeIcon } from "./NodeIcon";

/** What a page has to say about a node, beyond the design. */
export interface NodeStatus {
  figure?: string;
  severity?: "error" | "warning";
  /** Records per branch of a split. */
  branches?: ReadonlyMap<string, number>;
}

export type CardNode = Node<{ node: DesignNode; status: NodeStatus }, "card">;

const statusText = ({ figure, severity, branches }: NodeStatus) =>
  JSON.stringify([figure, severity, branches && [...branches]]);

/** Drawn again only when it would differ, so that a keystroke in a large design redraws one card. */
export const NodeCard = memo(
  Card,
  (a, b) => a.data.node === b.data.node && statusText(a.data.status) === statusText(b.data.status),
);

function Card({ id, data: { node, status }, isConnectable }: NodeProps<CardNode>) {
  const type = typeOf(node);
  const branches = branchesOf(node);
  const summary = lookOf(type)
    .summary.map((name) => asTexts(node.get(name)).join(", "))
    .find((text) => text !== "");

  const remeasure = useUpdateNodeInternals();
  const handles = [type, ...branches].join();
  // Only on a change: the first measuring is done for all nodes at once, and one by one it takes quadratic time.
  const measuredHandles = useRef(handles);
  useEffect(() => {
    if (handles !== measuredHandles.current) remeasure(id);
    measuredHandles.current = handles;
  }, [handles, id, remeasure]);

  const output = { type: "source", position: Position.Right, isConnectable } as const;
  const input = { type: "target", position: Position.Left, isConnectable } as const;
  return (
    <div className="node-card" data-severity={status.severity} data-type={type}>
      {!readsTopic(type) && <Handle {...input} id="from" />}
      {type === "enrich-table" && <Handle {...input} id="table" title="Table input" />}
      {type !== "sink" && type !== "split" && <Handle {...output} />}
      <div className="node-head">
        <NodeIcon type={type} size={28} />
        <div>
          <strong title={idOf(node)}>{idOf(node)}</strong>
          <small title={summary}>{summary ?? type}</small>
        </div>
        {status.severity === "error" && <CircleAlert size={15} aria-label="Has errors" />}
        {status.severity === "warning" && <TriangleAlert size={15} aria-label="Has warnings" />}
      </div>
      {branches.map((branch) => (
        <div key={branch} className="node-branch" data-taken={Boolean(status.branches?.get(branch))}>
          <span>{branch}</span>
          <span className="figure">{status.branches && (status.branches.get(branch) ?? 0)}</span>
          <Handle {...output} id={branch} />
        </div>
      ))}
      <div className="node-figure figure">{status.figure ?? "–"}</div>
    </div>
  );
}
