import { Button, Group, Text, TextInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { api } from "../api/api";
import type { DesignNode } from "../design/design";
import { readsPlainRows } from "../design/rows";
import { JsonEditor } from "../editors/JsonEditor";
import { type Json, objectOf } from "../json/value";
import { Refused } from "../ui/Problems";
import { Section } from "../ui/Section";

/** Takes a key and entries, or where the node reads rows of its own shape, the whole message. */
export function AddRow({ node, table }: { node: DesignNode; table: DesignNode }) {
  const plain = readsPlainRows(node);
  const [key, setKey] = useState("");
  const [typed, setTyped] = useState<Json>();
  const [valid, setValid] = useState(true);
  const send = useMutation({
    mutationFn: (data: Json) =>
      api.sendRecord(table, { key: key || undefined, value: plain ? objectOf({ key, data }) : data }),
    meta: { showsOwnError: true },
  });
  const ready = valid && typed !== undefined && (key !== "" || !plain);
  return (
    <Section title="Add a row">
      <TextInput
        aria-label="Key of the row"
        placeholder={plain ? "Key" : "Kafka key"}
        size="xs"
        value={key}
        onChange={(event) => setKey(event.target.value)}
      />
      <div>
        <JsonEditor
          label={plain ? "Entries" : "Message"}
          placeholder={plain ? 'Entries, such as {"priority": "HIGH"}' : "The whole message, as JSON"}
          value={typed}
          onChange={setTyped}
          onValidity={setValid}
        />
      </div>
      <Refused error={send.error} />
      <Group justify="space-between" wrap="nowrap" mt="auto">
        <Text size="sm" c="dimmed" role="status">
          {send.isSuccess ? "The row is sent." : "Replaces any row with this key."}
        </Text>
        <Button flex="none" disabled={!ready} loading={send.isPending} onClick={() => send.mutate(typed ?? null)}>
          Add row
        </Button>
      </Group>
    </Section>
  );
}
