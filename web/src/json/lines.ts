import { stringify } from "./text";
import { isArray, isEqual, isObject, type Json } from "./value";

export type Change = "added" | "changed";

/** One line of a value laid out for reading. */
export interface Line {
  depth: number;
  name?: string;
  text: string;
  kind: "string" | "literal" | "bracket";
  comma: boolean;
  change?: Change;
}

/** Lays a value out. With `before`, lines that it lacks or has otherwise are marked. */
export function linesOf(value: Json, before?: Json): Line[] {
  const lines: Line[] = [];
  const write = (now: Json, old: Json | undefined, line: Pick<Line, "depth" | "name" | "comma" | "change">) => {
    const children = isObject(now) ? [...now] : isArray(now) ? now.map((element, i) => [i, element] as const) : [];
    const alike = children.length > 0 && ((isObject(now) && isObject(old)) || (isArray(now) && isArray(old)));
    let change = line.change;
    if (before !== undefined && !change && !alike && !isEqual(now, old)) {
      change = old === undefined ? "added" : "changed";
    }
    if (children.length === 0) {
      const kind = typeof now === "string" ? "string" : isObject(now) || isArray(now) ? "bracket" : "literal";
      lines.push({ ...line, change, kind, text: stringify(now) });
      return;
    }
    lines.push({ ...line, change, kind: "bracket", text: isObject(now) ? "{" : "[", comma: false });
    children.forEach(([step, child], i) => {
      const name = typeof step === "string" ? step : undefined;
      const oldChild = isObject(old) ? old.get(String(step)) : isArray(old) ? old[i] : undefined;
      write(child, oldChild, { depth: line.depth + 1, name, comma: i < children.length - 1, change });
    });
    lines.push({ ...line, name: undefined, change, kind: "bracket", text: isObject(now) ? "}" : "]" });
  };
  write(value, before, { depth: 0, comma: false });
  return lines;
}
