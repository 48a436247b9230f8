import { ReactFlowProvider } from "@xyflow/react";
import { designOf } from "../api/api";
import type { Stream, StreamNode } from "../api/types";
import { Graph } from "../graph/Graph";
import { compact, milliseconds, percent, rate } from "../ui/figures";

export const hitRate = ({ counts: { hit, miss } }: StreamNode) => (hit + miss > 0 ? hit / (hit + miss) : undefined);

function figureOf(node: StreamNode): string {
  if (node.type === "table") return `${compact(node.counts.in)} read`;
  const detail = node.latency?.calls
    ? milliseconds(node.latency["mean-ms"])
    : hitRate(node) === undefined
      ? `${compact(node.counts.in)} in all`
      : `${percent(hitRate(node))} hit`;
  return `${rate(node.rate)} · ${detail}`;
}

export function LiveGraph({ stream }: { stream: Stream }) {
  const nodes = new Map(stream.nodes.map((node) => [node.id, node]));
  const flows = (id: string) => (nodes.get(id)?.rate ?? 0) > 0;
  return (
    <section className="card" aria-label="Graph" style={{ height: 236, overflow: "hidden" }}>
      <ReactFlowProvider>
        <Graph
          design={designOf(stream)}
          carries={({ source, target }) => flows(source) && flows(target)}
          statusOf={(id) => {
            const node = nodes.get(id);
            return { figure: node && figureOf(node), severity: stream.failure?.node === id ? "error" : undefined };
          }}
        />
      </ReactFlowProvider>
    </section>
  );
}
