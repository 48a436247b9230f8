import { Button, Stack, Text } from "@mantine/core";
import { Shuffle } from "lucide-react";
import { idOf, nodesOf, typeOf, upstreamOf } from "../../design/design";
import { freeId, insertBefore } from "../../design/edits";
import { count } from "../../ui/figures";
import { Problems } from "../../ui/Problems";
import { useDraft } from "../draft";
import { useFindings, useFixes } from "../findings";

export const throughputCodes = ["poll-interval", "stream-threads"];

/** A service node's calls in flight, where the number comes from, and what would raise it. */
export function Throughput({ id }: { id: string }) {
  const { design, edit, open } = useDraft();
  const { throughput, problems } = useFindings();
  const figure = throughput.find((each) => each.node === id);
  const upstream = upstreamOf(design, [id]);
  const repartitioned = nodesOf(design).some((node) => typeOf(node) === "repartition" && upstream.has(idOf(node)));
  const addRepartition = () => {
    const added = { id: freeId(design, "repartition"), type: "repartition" };
    edit((before) => insertBefore(before, id, added));
    open(added.id);
  };
  return (
    <>
      <Stack className="card" bg="var(--page)" p="sm" gap={4}>
        {figure && (
          <Text size="sm" fw={500}>
            <Text span fz={24} fw={650} lh={1} className="figure">
              {count(figure["calls-in-flight"])}
            </Text>{" "}
            {figure["calls-in-flight"] === 1 ? "call" : "calls"} in flight
          </Text>
        )}
        <Text size="xs" c="dimmed">
          {figure?.explanation ?? "The calls in flight are worked out when the design is checked."}
        </Text>
      </Stack>
      <Problems
        problems={problems.filter((problem) => problem.node === id && throughputCodes.includes(problem.code))}
        {...useFixes()}
      />
      {!repartitioned && (
        <Button variant="default" leftSection={<Shuffle size={13} />} onClick={addRepartition}>
          Add a repartition before this node
        </Button>
      )}
    </>
  );
}
