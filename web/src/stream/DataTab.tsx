import { Group, SegmentedControl, Switch, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, designOf } from "../api/api";
import { pollInterval } from "../api/queries";
import { ApiError } from "../api/request";
import type { Stream, TopicRecord } from "../api/types";
import { idOf, nodesOf, typeOf } from "../design/design";
import { original } from "../json/plain";
import { asObject, asText, asTexts } from "../json/value";
import { clockTime } from "../ui/figures";
import { Loaded } from "../ui/Loaded";
import { type Entry, RecordList } from "../ui/RecordList";

const deadLetters = "$dead-letter";

function entryOf(record: TopicRecord): Entry {
  const whole = original(record);
  return {
    id: `${record.partition}/${record.offset}`,
    label: clockTime(record.timestamp),
    record: whole,
    error: record.error ?? asTexts(asObject(whole.get("headers")).get("garnish-error")).at(-1),
  };
}

/** A sink's topic is created at the first start. */
function noneIfMissing(error: unknown): TopicRecord[] {
  if (error instanceof ApiError && error.status === 404) return [];
  throw error;
}

export function DataTab({ stream }: { stream: Stream }) {
  const sinks = nodesOf(designOf(stream)).filter((node) => typeOf(node) === "sink" && node.has("topic"));
  const choices = [
    ...sinks.map((node) => ({ value: idOf(node), label: idOf(node) })),
    { value: deadLetters, label: "Dead letters" },
  ];
  const [chosen, setChosen] = useState(choices[0]?.value);
  const [live, setLive] = useState(true);
  const sink = sinks.find((node) => idOf(node) === chosen);
  const records = useQuery({
    queryKey: ["records", stream.name, chosen],
    queryFn: () => (sink ? api.newest(sink, 20).catch(noneIfMissing) : api.deadLetters(stream.name)),
    refetchInterval: live && 2 * pollInterval,
    refetchOnWindowFocus: live,
  });
  const topic = sink ? asText(sink.get("topic")) : stream["dead-letter-topic"];
  return (
    <div className="card">
      <Group p="xs">
        <SegmentedControl aria-label="Output" size="xs" data={choices} value={chosen} onChange={setChosen} />
        <Text size="sm" c="dimmed" mr="auto">
          {topic && `The newest records of ${topic}`}
        </Text>
        <Switch label="Live" size="xs" checked={live} onChange={(event) => setLive(event.target.checked)} />
      </Group>
      <Loaded query={records} what="the records">
        {(newest) =>
          newest.length > 0 ? (
            <RecordList key={chosen} entries={newest.map(entryOf).reverse()} onOpen={() => setLive(false)} />
          ) : (
            <Text size="sm" c="dimmed" ta="center" p="xl">
              {sink ? "Nothing has been written here yet." : "No dead letters."}
            </Text>
          )
        }
      </Loaded>
    </div>
  );
}
