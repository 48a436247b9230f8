import dagre from "@dagrejs/dagre";
import { asObject, asText } from "../json/value";
import { branchesOf, type Design, type DesignNode, idOf, type Link, linksOf, nodesOf, typeOf } from "./design";

export interface Point {
  x: number;
  y: number;
}

/** The card's measures, which graph/graph.css repeats. */
export const nodeWidth = 164;
const cardHeight = 78;
const branchHeight = 22;

const gap = 40;
export const columnWidth = nodeWidth + gap;

const heightOf = (node: DesignNode) => cardHeight + branchesOf(node).length * branchHeight;

export function savedPosition(node: DesignNode): Point | undefined {
  const position = asObject(node.get("position"));
  const [x, y] = ["x", "y"].map((axis) => Number.parseFloat(asText(position.get(axis))));
  return x === undefined || y === undefined || Number.isNaN(x + y) ? undefined : { x, y };
}

/**
 * Where each node is drawn. Until someone moves a node a design has no positions, and is laid out afresh after each
 * edit. From then on a node without one goes after its input, below whatever is already there.
 */
export function positionsOf(design: Design): Map<string, Point> {
  const nodes = nodesOf(design);
  const links = linksOf(design);
  const boxes = new Map<string, Point & { height: number }>();
  for (const node of nodes) {
    const saved = savedPosition(node);
    if (saved) boxes.set(idOf(node), { ...saved, height: heightOf(node) });
  }
  if (boxes.size === 0) return automaticPositions(design);

  for (const node of nodes.filter((node) => !boxes.has(idOf(node)))) {
    const input = boxes.get(links.find((link) => link.target === idOf(node))?.source ?? "");
    const left = Math.min(...[...boxes.values()].map((box) => box.x));
    const box = { x: input ? input.x + columnWidth : left, y: input?.y ?? 0, height: heightOf(node) };
    const column = [...boxes.values()].filter((other) => Math.abs(other.x - box.x) < nodeWidth);
    for (const other of column.sort((a, b) => a.y - b.y)) {
      if (other.y < box.y + box.height && box.y < other.y + other.height) box.y = other.y + other.height + gap / 2;
    }
    boxes.set(idOf(node), box);
  }
  return new Map([...boxes].map(([id, { x, y }]) => [id, { x, y }]));
}

/** Most edits leave the graph's shape alone, and laying out a large one at each keystroke would be felt. */
let latest: { shape: string; positions: Map<string, Point> } | undefined;

function automaticPositions(design: Design): Map<string, Point> {
  const nodes = nodesOf(design);
  const links = linksOf(design);
  const shape = JSON.stringify([nodes.map((node) => [idOf(node), branchesOf(node)]), links]);
  if (latest?.shape === shape) return latest.positions;

  // Dagre keeps nodes as the members of an object, where an id such as __proto__ would not do.
  const key = (id: string) => `node ${id}`;
  const graph = new dagre.graphlib.Graph();
  graph.setGraph({ rankdir: "LR", ranksep: gap, nodesep: gap / 2 });
  // A split gets as much room above as its branches take below, so that its head lines up with its input's.
  const tablesLast = nodes.toSorted((a, b) => Number(typeOf(a) === "table") - Number(typeOf(b) === "table"));
  for (const node of tablesLast)
    graph.setNode(key(idOf(node)), { width: nodeWidth, height: 2 * heightOf(node) - cardHeight });
  // Dagre knows nothing of handles, but keeps wires in the order given: streams above tables, branches as listed.
  const branches = new Map(nodes.map((node) => [idOf(node), branchesOf(node)]));
  const place = (link: Link) => branches.get(link.source)?.indexOf(link.branch ?? "") ?? 0;
  for (const link of links.toSorted((a, b) => place(a) - place(b)))
    graph.setEdge(key(link.source), key(link.target), {});
  dagre.layout(graph, { disableOptimalOrderHeuristic: true });

  const positions = new Map(
    nodes
      .map(idOf)
      .map((id) => [id, { x: graph.node(key(id)).x - nodeWidth / 2, y: graph.node(key(id)).y - cardHeight / 2 }]),
  );
  latest = { shape, positions };
  return positions;
}
