import { Anchor, Button, EmptyState, Group, Stack, Table, Text, TextInput, Title, VisuallyHidden } from "@mantine/core";
import { Plus, Search, Workflow } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { useStreams } from "../api/queries";
import type { StreamSummary } from "../api/types";
import { Page } from "../shell/Page";
import { count, rate } from "../ui/figures";
import { Loaded } from "../ui/Loaded";
import { StateBadge } from "../ui/StateBadge";
import { NewStreamDialog } from "./NewStreamDialog";
import { StreamActions } from "./StreamActions";
import { Upload } from "./Upload";

export function StreamsPage() {
  const query = useStreams();
  const [search, setSearch] = useState("");
  const [creating, setCreating] = useState(false);
  const matches = (stream: StreamSummary) =>
    `${stream.name} ${stream.description} ${stream.state}`.toLowerCase().includes(search.trim().toLowerCase());
  return (
    <Page title="Streams">
      <Stack maw={1200} mx="auto" p="lg">
        <Group gap="xs">
          <Title mr="auto">Streams</Title>
          <TextInput
            aria-label="Filter streams"
            placeholder="Filter"
            size="xs"
            leftSection={<Search size={14} />}
            value={search}
            onChange={(event) => setSearch(event.target.value)}
          />
          <Upload />
          <Button leftSection={<Plus size={15} />} onClick={() => setCreating(true)}>
            New stream
          </Button>
        </Group>
        <div className="card">
          <Loaded query={query} what="the streams">
            {(streams) =>
              streams.some(matches) ? (
                <StreamsTable streams={streams.filter(matches)} />
              ) : (
                <EmptyState
                  p={64}
                  icon={<Workflow />}
                  title={streams.length > 0 ? "No stream matches" : "No streams yet"}
                  description="A stream reads a topic, enriches each record from a service or a table, and writes it to another topic. Start from a template, or upload a design."
                />
              )
            }
          </Loaded>
        </div>
      </Stack>
      {creating && <NewStreamDialog onClose={() => setCreating(false)} />}
    </Page>
  );
}

function StreamsTable({ streams }: { streams: StreamSummary[] }) {
  return (
    <Table verticalSpacing="sm" horizontalSpacing="md" layout="fixed" borderColor="var(--line)">
      <Table.Thead className="caption">
        <Table.Tr>
          <Table.Th>Stream</Table.Th>
          <Table.Th w={150}>State</Table.Th>
          <Table.Th w={90} ta="right">
            Rate
          </Table.Th>
          <Table.Th w={110} ta="right">
            Lag
          </Table.Th>
          <Table.Th w={370}>
            <VisuallyHidden>Actions</VisuallyHidden>
          </Table.Th>
        </Table.Tr>
      </Table.Thead>
      <Table.Tbody>
        {streams.map((stream) => (
          <Table.Tr key={stream.name}>
            <Table.Td>
              <Anchor component={Link} href={`/streams/${stream.name}`} c="inherit" fw={600} className="prose">
                {stream.name}
              </Anchor>
              <Text size="sm" c="dimmed" lineClamp={2} title={stream.description}>
                {stream.description}
              </Text>
              <Text
                size="sm"
                c={stream.failure ? "var(--mantine-color-error)" : "var(--mantine-color-orange-light-color)"}
                lineClamp={2}
              >
                {stream.failure?.message ?? stream.waiting}
              </Text>
            </Table.Td>
            <Table.Td>
              <StateBadge state={stream.state} />
            </Table.Td>
            <Table.Td ta="right" className="figure">
              {rate(stream.deployed ? stream.rate : null)}
            </Table.Td>
            <Table.Td ta="right" className="figure">
              {count(stream.lag)}
            </Table.Td>
            <Table.Td>
              <StreamActions stream={stream} />
            </Table.Td>
          </Table.Tr>
        ))}
      </Table.Tbody>
    </Table>
  );
}
