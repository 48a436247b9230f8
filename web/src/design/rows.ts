import { asTexts } from "../json/value";
import type { DesignNode } from "./design";

/** Whether an enrich node reads rows as `{"key": …, "data": {…}}`, the shape that the lines of a CSV file get. */
export function readsPlainRows(node: DesignNode): boolean {
  const isOneOf = (field: string, paths: string[]) =>
    paths.includes(asTexts(node.get(field)).join().replace(/^\$\./, ""));
  return isOneOf("data-key", ["", "key", "$key"]) && isOneOf("data-map", ["", "data"]);
}
