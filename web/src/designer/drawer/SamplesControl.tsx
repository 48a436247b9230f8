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
  const replace = (samples: typeof value) => edit((design) => setField(design, idOf(node), field.name, samples));
  const take = useMutation({
    mutationFn: async () => {
      // A table needs many rows for a few events to find theirs.
      const records = await api.newest(node, typeOf(node) === "table" ? 200 : 10);
      const readable = records.filter((record) => !record.error);
      if (readable.length === 0) throw new Error(records[0]?.error ?? `${topic} holds no records yet.`);
      replace(readable.map(sampleOf));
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
          onClick={() => replace([objectOf({ value: new Map() }), ...asArray(value)])}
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
