import type { Service } from "../api/types";
import { exact } from "../json/plain";
import { withMember } from "../json/value";
import type { DesignNode } from "./design";

const canonical = (name: string) => name.toLowerCase().replaceAll("-", "");

/** Service names are compared without case and dashes. */
export function findService(services: readonly Service[] | undefined, name: string): Service | undefined {
  return services?.find((service) => canonical(service.name) === canonical(name));
}

/** Names a service in a node. Its example becomes the simulated answer, unless the node has one. */
export function withService(node: DesignNode, service: Service): DesignNode {
  const named = withMember(node, "service", service.name);
  return node.has("simulated-answer") ? named : withMember(named, "simulated-answer", exact(service, "answer-example"));
}
