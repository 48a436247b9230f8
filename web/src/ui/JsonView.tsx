import "./JsonView.css";
import { Button } from "@mantine/core";
import { useEffect, useMemo, useRef, useState } from "react";
import { linesOf } from "../json/lines";
import type { Json } from "../json/value";
import { counted } from "./figures";

const linesAtOnce = 400;

/** A value, with what differs from `before` highlighted and scrolled into sight. */
export function JsonView({ value, before }: { value: Json; before?: Json }) {
  const lines = useMemo(() => linesOf(value, before), [value, before]);
  const [limit, setLimit] = useState(linesAtOnce);
  const view = useRef<HTMLDivElement>(null);
  const firstChange = lines.findIndex((line) => line.change);
  const lastChange = lines.findLastIndex((line) => line.change);
  useEffect(() => {
    for (const line of [lastChange + 1, firstChange]) {
      if (firstChange >= 0) view.current?.children[line]?.scrollIntoView({ block: "nearest" });
    }
  }, [firstChange, lastChange]);

  return (
    <div className="json" ref={view}>
      {lines.slice(0, limit).map((line, number) => {
        const Words = line.change ? "ins" : "span";
        return (
          // biome-ignore lint/suspicious/noArrayIndexKey: a line is known only by its number
          <div key={number} data-change={line.change} style={{ paddingLeft: `calc(${line.depth * 2 + 2}ch + 10px)` }}>
            <Words>
              {line.name !== undefined && <span className="json-name">{JSON.stringify(line.name)}: </span>}
              <span className={`json-${line.kind}`}>{line.text}</span>
              {line.comma && ","}
            </Words>
          </div>
        );
      })}
      {lines.length > limit && (
        <Button variant="subtle" size="compact-xs" m={6} onClick={() => setLimit(limit * 5)}>
          {counted(lines.length - limit, "more line")}
        </Button>
      )}
    </div>
  );
}
