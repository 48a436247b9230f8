import { expect, test } from "vitest";
import { parse } from "../json/text";
import { membersAfter, pathsIn } from "./fieldNames";

const value = [parse(`{"id":9007199254740993,"tags":{"a.b":{"c":1}},"items":[{"sku":"x"}]}`), parse(`{"extra":true}`)];
const names = (text: string) => [...(membersAfter(text, { value })?.members.keys() ?? [])];

test("members come from every sample, at any depth", () => {
  expect(names('{"text": value.')).toEqual(["id", "tags", "items", "extra"]);
  expect(names('value.?tags["a.b"].')).toEqual(["c"]);
  expect(names("value.items[0].s")).toEqual(["sku"]);
  expect(names("constructor.")).toEqual([]);
  expect(membersAfter("value.i", { value })?.members.get("id")).toBe("9007199254740993");
});

test("paths quote the names that need it", () => {
  expect(pathsIn(value)).toEqual(["id", "tags", 'tags["a.b"]', 'tags["a.b"].c', "items", "extra"]);
});
