import { describe, expect, test } from "vitest";
import { linesOf } from "./lines";
import { applyPatch } from "./patch";
import { exact, toPlain } from "./plain";
import { parse, pretty, stringify } from "./text";
import { asArray, isEqual } from "./value";

const delicate = `{"z":9007199254740993,"10":1.10,"2":[-0,1e400,{}],"__proto__":{"a":"\\"é\\n"},"none":null}`;

describe("text", () => {
  test("numbers and member order survive", () => {
    expect(stringify(parse(delicate))).toBe(delicate);
    expect(stringify(parse(pretty(parse(delicate))))).toBe(delicate);
  });

  test("they survive a reply's plain form", () => {
    const reply = toPlain(parse(`{"count":3,"value":${delicate}}`)) as { count: number; value: unknown };
    expect(reply.count).toBe(3);
    expect(stringify({ sent: exact(reply, "value"), absent: undefined })).toBe(`{"sent":${delicate}}`);
  });

  test.each(["", "{", "[1,]", '{"a":1} 2', "// note\n1", "01", "'a'", "NaN"])("%j is refused", (text) => {
    expect(() => parse(text)).toThrow(/^Not JSON/);
  });

  test("a fault names its place", () => {
    expect(() => parse('{\n "a" 1}')).toThrow("colon expected at line 2, column 6");
  });

  test("neighbouring large integers differ", () => {
    expect(isEqual(parse("9007199254740993"), parse("9007199254740992"))).toBe(false);
  });
});

test.each([
  [`{"op":"add","path":"/p/max.poll~1x","value":1.10}`, `{"n":[{"a":1},2],"p":{"max.poll/x":1.10}}`],
  [`{"op":"replace","path":"/n/0/a","value":null}`, `{"n":[{"a":null},2],"p":{}}`],
  [`{"op":"add","path":"/n/1","value":7}`, `{"n":[{"a":1},7,2],"p":{}}`],
  [`{"op":"add","path":"/n/-","value":7}`, `{"n":[{"a":1},2,7],"p":{}}`],
  [`{"op":"remove","path":"/n/0"}`, `{"n":[2],"p":{}}`],
])("patch %s", (operation, want) => {
  expect(stringify(applyPatch(parse(`{"n":[{"a":1},2],"p":{}}`), asArray(parse(`[${operation}]`))))).toBe(want);
});

test("lines mark only what is new or different", () => {
  const lines = linesOf(
    parse(`{"id":1,"tags":{"a":"x","b":"y"},"n":2,"new":[1]}`),
    parse(`{"id":1,"tags":{"a":"x"},"n":1}`),
  );
  const marked = lines.filter((line) => line.change).map((line) => `${line.change} ${line.name ?? ""}${line.text}`);
  expect(marked).toEqual(['added b"y"', "changed n2", "added new[", "added 1", "added ]"]);
});
