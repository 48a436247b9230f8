import type { Preview } from "../api/types";
import { exact } from "../json/plain";
import { asArray, asObject, type Json, type JsonObject, objectOf, withMember } from "../json/value";
import { type Design, idOf, nodesOf, typeOf } from "./design";

export const testsOf = (design: Design): JsonObject[] => asArray(design.get("tests")).map(asObject);

export const withTests = (design: Design, tests: readonly JsonObject[]): Design =>
  withMember(design, "tests", tests.length > 0 ? tests : undefined);

const unlessEmpty = (object: JsonObject) => (object.size > 0 ? object : undefined);

/** A test that holds a design to what its preview shows now, whatever becomes of its samples and simulated answers. */
export function testOf(name: string, design: Design, preview: Preview): JsonObject {
  const byNode = (field: string) =>
    new Map(nodesOf(design).flatMap((node) => (node.has(field) ? [[idOf(node), node.get(field) ?? null]] : [])));
  const sinks = nodesOf(design).filter((node) => typeOf(node) === "sink");
  const expect = new Map<string, Json[]>(sinks.map((sink) => [idOf(sink), []]));
  for (const line of preview.lines) {
    // A dead letter's headers hold the time of the failure.
    const headers = line.error ? undefined : unlessEmpty(asObject(exact(line, "headers")));
    const record = objectOf({ key: exact(line, "key") ?? undefined, value: exact(line, "value") ?? null, headers });
    expect.set(line.node, [...(expect.get(line.node) ?? []), record]);
  }
  return objectOf({ name, inputs: byNode("samples"), answers: unlessEmpty(byNode("simulated-answer")), expect });
}
