import { asObject, asText, isArray, isObject, type Json, type JsonArray, withMember } from "./value";

/** Applies the add, replace and remove operations of a JSON Patch (RFC 6902), which are those that fixes use. */
export function applyPatch(document: Json, patch: JsonArray): Json {
  return patch.map(asObject).reduce<Json>((patched, operation) => {
    const op = asText(operation.get("op"));
    const path = asText(operation.get("path"));
    if (!["add", "replace", "remove"].includes(op)) throw new Error(`A fix cannot '${op}'`);
    const steps = path
      .split("/")
      .slice(1)
      .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
    const value = op === "remove" ? undefined : (operation.get("value") ?? null);

    const change = (parent: Json | undefined, [step, ...rest]: string[]): Json => {
      if (step === undefined) return value ?? null;
      if (isObject(parent)) return withMember(parent, step, rest.length > 0 ? change(parent.get(step), rest) : value);
      if (!isArray(parent)) throw new Error(`The design has no ${path}`);
      const index = step === "-" ? parent.length : Number(step);
      if (rest.length > 0) return parent.with(index, change(parent[index], rest));
      return parent.toSpliced(index, op === "add" ? 0 : 1, ...(value === undefined ? [] : [value]));
    };
    return change(patched, steps);
  }, document);
}
