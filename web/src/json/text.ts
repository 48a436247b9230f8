import { printParseErrorCode, visit } from "jsonc-parser";
import { type Json, JsonNumber } from "./value";

export class JsonSyntaxError extends Error {
  readonly line: number;
  readonly column: number;

  constructor(cause: string, line: number, column: number) {
    super(`Not JSON: ${cause} at line ${line}, column ${column}`);
    this.line = line;
    this.column = column;
  }
}

/** Parses strict JSON, keeping the text of numbers and the order of members. Throws a JsonSyntaxError. */
export function parse(text: string): Json {
  const root: Json[] = [];
  const open: (Json[] | Map<string, Json>)[] = [root];
  let name = "";
  const add = (value: Json) => {
    const parent = open.at(-1);
    if (parent instanceof Map) parent.set(name, value);
    else parent?.push(value);
  };
  const begin = (container: Json[] | Map<string, Json>) => {
    add(container);
    open.push(container);
  };
  visit(
    text,
    {
      onObjectBegin: () => begin(new Map()),
      onArrayBegin: () => begin([]),
      onObjectEnd: () => open.pop(),
      onArrayEnd: () => open.pop(),
      onObjectProperty: (property) => {
        name = property;
      },
      onLiteralValue: (value, offset, length) =>
        add(typeof value === "number" ? new JsonNumber(text.slice(offset, offset + length)) : value),
      onError: (code, _offset, _length, line, column) => {
        const cause = printParseErrorCode(code)
          .replace(/\B[A-Z]/g, " $&")
          .toLowerCase();
        throw new JsonSyntaxError(cause, line + 1, column + 1);
      },
    },
    { disallowComments: true },
  );
  return root[0] ?? null;
}

/** Writes Json, or plain objects and numbers that hold Json. An indent puts each member on its own line. */
export function stringify(value: unknown, indent = "", margin = ""): string {
  if (value instanceof JsonNumber) return value.text;
  if (value === null || typeof value !== "object") return JSON.stringify(value ?? null);

  const inner = margin + indent;
  const enclose = (open: string, parts: string[], close: string) =>
    indent && parts.length > 0
      ? `${open}\n${inner}${parts.join(`,\n${inner}`)}\n${margin}${close}`
      : `${open}${parts.join(",")}${close}`;
  if (Array.isArray(value)) {
    return enclose(
      "[",
      value.map((element) => stringify(element, indent, inner)),
      "]",
    );
  }
  const members = (value instanceof Map ? [...value] : Object.entries(value))
    .filter(([, member]) => member !== undefined)
    .map(([name, member]) => `${JSON.stringify(name)}:${indent && " "}${stringify(member, indent, inner)}`);
  return enclose("{", members, "}");
}

export const pretty = (value: Json): string => stringify(value, "  ");

/** A key or a header on one line: text bare, anything else as JSON. */
export const inline = (value: Json | undefined): string => (typeof value === "string" ? value : stringify(value));
