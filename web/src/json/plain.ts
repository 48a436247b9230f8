import { isArray, isObject, type Json, JsonNumber, type JsonObject } from "./value";

const originals = new WeakMap<object, JsonObject>();

/**
 * Gives a reply the plain objects and numbers that the API's types describe.
 * The members which those types leave `unknown` hold users' data: read them with `exact`.
 */
export function toPlain(value: Json): unknown {
  if (value instanceof JsonNumber) return Number(value.text);
  if (isArray(value)) return value.map(toPlain);
  if (!isObject(value)) return value;
  const plain = Object.fromEntries([...value].map(([name, member]) => [name, toPlain(member)]));
  originals.set(plain, value);
  return plain;
}

/** An object that `toPlain` made, as it was written. */
export function original(plain: object): JsonObject {
  const object = originals.get(plain);
  if (!object) throw new Error("This object is not part of a reply");
  return object;
}

/** A member of an object that `toPlain` made, as it was written. */
export const exact = <T extends object>(owner: T, name: keyof T & string): Json | undefined =>
  original(owner).get(name);
