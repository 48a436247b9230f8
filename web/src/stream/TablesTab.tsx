import { Alert, EmptyState, SimpleGrid, Stack } from "@mantine/core";
import { Table2 } from "lucide-react";
import { designOf } from "../api/api";
import type { Stream } from "../api/types";
import { findNode, idOf, nodesOf } from "../design/design";
import { asText } from "../json/value";
import { bytes, clockTime, count, percent } from "../ui/figures";
import { AddRow } from "./AddRow";
import { Figures } from "./Figures";
import { hitRate } from "./LiveGraph";
import { LoadFile } from "./LoadFile";
import { LookUp } from "./LookUp";

export function TablesTab({ stream }: { stream: Stream }) {
  const design = designOf(stream);
  const uses = nodesOf(design).flatMap((node) => {
    const table = findNode(design, asText(node.get("table")));
    return table ? [{ node, table }] : [];
  });
  if (uses.length === 0) {
    return (
      <EmptyState
        p="xl"
        size="sm"
        icon={<Table2 />}
        title="This stream has no table"
        description="Add a table and an enrich node in the designer to look rows up."
      />
    );
  }
  return (
    <Stack gap="xl">
      {uses.map(({ node, table }) => {
        const live = stream.nodes.find(({ id }) => id === idOf(node));
        const held = live?.table;
        return (
          <Stack key={idOf(node)} gap="sm">
            <Figures
              figures={{
                Node: idOf(node),
                Topic: asText(table.get("topic")),
                Rows: count(held?.rows),
                Size: held ? bytes(held.bytes) : "–",
                "Hit rate": percent(live && hitRate(live)),
                "Skipped rows": count(held?.skipped),
                "Last checkpoint": held?.["last-checkpoint"] ? clockTime(held["last-checkpoint"]) : "–",
              }}
            />
            {held?.["last-skipped"] && (
              <Alert color="yellow" className="prose">
                Last skipped: {held["last-skipped"]}
              </Alert>
            )}
            <SimpleGrid cols={3}>
              <LookUp stream={stream.name} node={idOf(node)} />
              <AddRow node={node} table={table} />
              <LoadFile node={node} table={table} />
            </SimpleGrid>
          </Stack>
        );
      })}
    </Stack>
  );
}
