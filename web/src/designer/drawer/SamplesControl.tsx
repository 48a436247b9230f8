import { Button, Group } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { Plus, RefreshCw } from "lucide-react";
import { api } from "../../api/api";
import type { TopicRecord } from "../../api/types";
import { idOf, typeOf } from "../../design/design";
import { setField } from "../../design/edits";
import { JsonEditor } from "../../editors/JsonEditor";
import { exact } from "../../json/plain";
import { asArray, asObject, asText, objectOf } from "../../json/value";
import { Refused } from "../../ui/Problems";
import { useDraft } from "../draft";
import type { NodeControlProps } from "./NodeField";

function sampleOf(record: TopicRecord) {
  const headers = asObject(exact(record, "headers"));
  return objectOf({
    key: exact(record, "key") ?? undefined,
    value: exact(record, "value") ?? null,
    headers: headers.size > 0 ? headers : undefined,
  });
}

export function SamplesControl({ node, field, value, onChange }: NodeControlProps) {
  const { edit } = useDraft();
  const topic = asText(node.get("topic"));
  const id = idOf(node);
  const take = useMutation({
    mutationFn: async () => {
      // A table needs many rows for a few events to find theirs.
      const records = await api.newest(node, typeOf(node) === "table" ? 200 : 10);
      const readable = records.filter((record) => !record.error);
      if (readable.length === 0) throw new Error(records[0]?.error ?? `${topic} holds no records yet.`);
      // Without a format in the node the console told one from the bytes, and the stream needs the same.
      const found = readable.findLast((record) => record.value !== null)?.serde;
      const serde = node.get("value-serde") ?? (found === "json" || !found ? undefined : found);
      edit((design) => setField(setField(design, id, "value-serde", serde), id, field.name, readable.map(sampleOf)));
    },
    meta: { showsOwnError: true },
  });
  return (
    <>
      <Group gap={6} grow preventGrowOverflow={false}>
        <Button
          variant="light"
          leftSection={<RefreshCw size={13} />}
          disabled={!topic}
          loading={take.isPending}
          onClick={() => take.mutate()}
        >
          Take newest records
        </Button>
        <Button
          variant="default"
          leftSection={<Plus size={13} />}
          onClick={() =>
            edit((design) => setField(design, id, field.name, [objectOf({ value: new Map() }), ...asArray(value)]))
          }
        >
          Type a sample
        </Button>
      </Group>
      <Refused error={take.error} />
      <JsonEditor
        label={field.title}
        value={value}
        onChange={onChange}
        placeholder='[{"key": "a", "value": {"id": 1}}]'
        height="260px"
      />
    </>
  );
}
