import { Text } from "@mantine/core";
import { inline } from "../json/text";
import { asObject, isEqual, type Json, type JsonObject } from "../json/value";
import { JsonView } from "./JsonView";

/** A record's key, headers and value, with what differs from `before` highlighted. */
export function RecordView({ record, before }: { record: JsonObject; before?: JsonObject }) {
  const line = (label: string, now: Json, old: Json | undefined) => (
    <div key={label} data-change={before && !isEqual(now, old) ? "added" : undefined} className="record-part">
      {label} <span className="json-string">{inline(now)}</span>
    </div>
  );
  const key = record.get("key") ?? null;
  const value = record.get("value") ?? null;
  const oldHeaders = asObject(before?.get("headers"));
  return (
    <>
      <div className="json record-parts">
        {key !== null && line("key", key, before?.get("key"))}
        {[...asObject(record.get("headers"))].map(([name, text]) => line(`header ${name}`, text, oldHeaders.get(name)))}
      </div>
      {value === null ? (
        <Text size="sm" c="dimmed" px={12}>
          A tombstone: the value is null.
        </Text>
      ) : (
        <JsonView value={value} before={before?.get("value")} />
      )}
    </>
  );
}
