import { Alert, Autocomplete, Button, FileInput, Group, Text, TextInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { FileUp } from "lucide-react";
import { useState } from "react";
import { api } from "../api/api";
import type { DesignNode } from "../design/design";
import { readsPlainRows } from "../design/rows";
import { counted } from "../ui/figures";
import { Refused } from "../ui/Problems";
import { Section } from "../ui/Section";

export function LoadFile({ node, table }: { node: DesignNode; table: DesignNode }) {
  const [file, setFile] = useState<File | null>(null);
  const [column, setColumn] = useState("");
  const [encoding, setEncoding] = useState("");
  const load = useMutation({
    mutationFn: (chosen: File) => api.loadFile(table, chosen, column.trim(), encoding.trim()),
    meta: { showsOwnError: true },
  });
  return (
    <Section title="Upload a CSV">
      <FileInput
        aria-label="File of rows"
        placeholder="Choose a file"
        size="xs"
        accept=".csv,.tsv,.txt"
        leftSection={<FileUp size={14} />}
        value={file}
        onChange={setFile}
      />
      <Group gap={6} wrap="nowrap">
        <TextInput
          aria-label="Key column"
          placeholder="The column that holds the key"
          size="xs"
          flex={1}
          value={column}
          onChange={(event) => setColumn(event.target.value)}
        />
        <Autocomplete
          aria-label="Encoding"
          placeholder="utf-8"
          size="xs"
          w={120}
          data={["utf-8", "utf-16", "windows-1252"]}
          value={encoding}
          onChange={setEncoding}
        />
      </Group>
      {!readsPlainRows(node) && (
        <Alert color="yellow">
          Each line becomes a row with “key” and “data”, but this node reads rows of another shape.
        </Alert>
      )}
      <Refused error={load.error} />
      <Group justify="space-between" wrap="nowrap" mt="auto">
        <Text size="sm" c="dimmed" role="status">
          {load.data ? `Sent ${counted(load.data.sent, "row")}.` : "The other columns become the entries."}
        </Text>
        <Button
          flex="none"
          disabled={!file || column.trim() === ""}
          loading={load.isPending}
          onClick={() => file && load.mutate(file)}
        >
          Upload rows
        </Button>
      </Group>
    </Section>
  );
}
