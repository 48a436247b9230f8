import type { Service } from "../api/types";
import type { Design } from "../design/design";
import { changeNode } from "../design/edits";
import { withService } from "../design/service";
import { parse, stringify } from "../json/text";
import { asObject } from "../json/value";

export interface Template {
  title: string;
  about: string;
  /** The type of the node whose icon stands for it. */
  icon: string;
  nodes: (name: string) => object[];
}

const sink = (name: string, from: string) => ({ id: "out", type: "sink", from, topic: `${name}-out` });

function fromTable(title: string, about: string, topic: string, sample: object): Template {
  const row = { key: "KC-1", data: { priority: "HIGH", region: "north" } };
  return {
    title,
    about,
    icon: "enrich-table",
    nodes: (name) => [
      { id: title.toLowerCase(), type: "source", topic, samples: [{ value: sample }] },
      { id: "rows", type: "table", topic: "dataInput", samples: [{ key: row.key, value: row }] },
      { id: "enrich", type: "enrich-table", from: title.toLowerCase(), table: "rows" },
      sink(name, "enrich"),
    ],
  };
}

export const blank: Template = { title: "Blank", about: "An empty canvas.", icon: "", nodes: () => [] };

export const templates: Template[] = [
  blank,
  {
    title: "Service",
    about: "Ask an HTTP service about each record, and keep its answer.",
    icon: "enrich-service",
    nodes: (name) => [
      {
        id: "in",
        type: "source",
        topic: "cves",
        samples: [{ value: { id: "CVE-2026-0001", description: "heap overflow in the parser" } }],
      },
      { id: "ask", type: "enrich-service", from: "in", "answer-field": "answer" },
      sink(name, "ask"),
    ],
  },
  fromTable("Metrics", "Tag metrics from a table, by their instance.", "metrics", {
    instance: "KC-1",
    properties: { dataSource: "collector-1" },
    metrics: { cpu: 41.5 },
    tags: {},
  }),
  fromTable("Events", "Tag events from a table, by their InstanceName.", "events", {
    InstanceName: "KC-1",
    EventName: "LinkDown",
    tags: {},
  }),
  fromTable("Topology", "Tag topology records from a table, by their ID.", "topology", { ID: "KC-1", Type: "Router" }),
];

/** A template's design. Its service node, if it has one, asks the first service that a stream may call. */
export function designFrom(template: Template, name: string, services: readonly Service[]): Design {
  const design = asObject(parse(stringify({ version: 1, name, nodes: template.nodes(name) })));
  const service = services.find((each) => !each["modifies-data"]);
  return service ? changeNode(design, "ask", (node) => withService(node, service)) : design;
}
