import { Button, Group, Text, TextInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { api } from "../api/api";
import { exact } from "../json/plain";
import { JsonView } from "../ui/JsonView";
import { Refused } from "../ui/Problems";
import { Section } from "../ui/Section";

export function LookUp({ stream, node }: { stream: string; node: string }) {
  const [key, setKey] = useState("");
  const row = useMutation({ mutationFn: () => api.row(stream, node, key), meta: { showsOwnError: true } });
  return (
    <Section title="Look up a key">
      <Group
        component="form"
        gap={6}
        onSubmit={(event) => {
          event.preventDefault();
          row.mutate();
        }}
      >
        <TextInput
          aria-label="Key to look up"
          placeholder="Key"
          size="xs"
          flex={1}
          value={key}
          onChange={(event) => setKey(event.target.value)}
        />
        <Button type="submit" variant="default" disabled={key === ""} loading={row.isPending}>
          Look up
        </Button>
      </Group>
      <Refused error={row.error} />
      {row.data?.found ? (
        <JsonView value={exact(row.data, "entries") ?? null} />
      ) : (
        <Text size="sm" c="dimmed" className="prose" role="status">
          {row.data
            ? `No row has the key ${row.data.key}.`
            : "Shows the entries that an event with this key would get now."}
        </Text>
      )}
    </Section>
  );
}
