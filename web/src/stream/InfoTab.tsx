import { Alert, Progress, SimpleGrid, Stack, Table, Text } from "@mantine/core";
import { CircleAlert, Hourglass, TriangleAlert } from "lucide-react";
import type { Stream } from "../api/types";
import { CommandButton } from "../streams/CommandButton";
import { count, dateAndTime, rate } from "../ui/figures";
import { Section } from "../ui/Section";
import { StateBadge } from "../ui/StateBadge";
import { Figures } from "./Figures";

const meanings: Record<string, string> = {
  UNDEPLOYED: "The design is saved, and nothing runs it.",
  STARTING: "Joining its consumer group.",
  RESTORING: "Reading its tables. No event is enriched before they are whole.",
  RUNNING: "Enriching records as they arrive.",
  WAITING: "Holding its records. It goes on by itself.",
  STOPPED: "Halted. Start resumes where it left off.",
  ERROR: "Stopped at a record, which is not lost. Mend the cause, then Stop and Start to try it again.",
};

export function InfoTab({ stream }: { stream: Stream }) {
  const { state, deployed, failure, waiting } = stream;
  const command = !deployed ? "deploy" : state === "STOPPED" ? "start" : "stop";
  return (
    <Stack>
      {failure && <Failure failure={failure} />}
      {waiting && (
        <Alert color="orange" icon={<Hourglass size={16} />} title="Waiting" className="prose">
          {waiting}
        </Alert>
      )}
      {[...new Set(stream.warnings)].map((warning) => (
        <Alert key={warning} color="yellow" icon={<TriangleAlert size={16} />} className="prose">
          {warning}
        </Alert>
      ))}
      <SimpleGrid cols={2}>
        <Section title="State" aside={<CommandButton stream={stream} command={command} />}>
          <Figures
            figures={{
              State: <StateBadge state={state} />,
              Rate: rate(deployed ? stream.rate : null),
              Lag: count(stream.lag),
              Changed: dateAndTime(stream.updated),
            }}
          />
          <Text size="sm" c="dimmed">
            {meanings[state]}
          </Text>
          {stream.nodes.map(
            ({ id, table }) =>
              table?.restoring && (
                <div key={id}>
                  <Text size="sm" className="figure">
                    Restoring {id}: {count(table.restored)} of {count(table["to-restore"])}
                  </Text>
                  <Progress
                    aria-label={`Restoring ${id}`}
                    value={(100 * table.restored) / Math.max(1, table["to-restore"])}
                  />
                </div>
              ),
          )}
        </Section>
        <Instances instances={stream.instances} />
      </SimpleGrid>
    </Stack>
  );
}

function Failure({ failure }: { failure: NonNullable<Stream["failure"]> }) {
  const place = (["node", "topic", "partition", "offset", "instance"] as const).flatMap((part) =>
    failure[part] === undefined ? [] : `${part} ${failure[part]}`,
  );
  return (
    <Alert
      color="red"
      icon={<CircleAlert size={16} />}
      title={failure.message}
      className="prose"
      styles={{ label: { whiteSpace: "normal" } }}
    >
      {place.join(" · ")}
    </Alert>
  );
}

function Instances({ instances }: { instances: Stream["instances"] }) {
  return (
    <Section title="Instances">
      {instances.length === 0 && (
        <Text size="sm" c="dimmed">
          No instance runs this stream.
        </Text>
      )}
      <Table horizontalSpacing={0} borderColor="var(--line)">
        <Table.Tbody>
          {instances.map(({ id, state, partitions }) => (
            <Table.Tr key={id}>
              <Table.Td className="prose">
                {id}
                {Object.entries(partitions).map(([topic, numbers]) => (
                  <Text key={topic} size="xs" c="dimmed">
                    {topic}: partitions {numbers?.join(", ")}
                  </Text>
                ))}
              </Table.Td>
              <Table.Td ta="right" w={110}>
                <StateBadge state={state} />
              </Table.Td>
            </Table.Tr>
          ))}
        </Table.Tbody>
      </Table>
    </Section>
  );
}
