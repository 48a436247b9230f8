import { Box } from "@mantine/core";
import { original } from "../../json/plain";
import { Problems } from "../../ui/Problems";
import { RecordList } from "../../ui/RecordList";
import { useDraft } from "../draft";
import { useFindings, useFixes } from "../findings";
import { Pane, Remark } from "./Pane";

/** With no node open: what reaches the sinks, and the whole design's problems. */
export function OutputPreview() {
  const { open } = useDraft();
  const { preview, problems } = useFindings();
  const fixes = useFixes();
  const lines = preview?.lines ?? [];
  return (
    <>
      <Pane title="Written">
        {preview?.failure && (
          <Remark failed>
            The stream would stop at {preview.failure.node}: {preview.failure.message}
          </Remark>
        )}
        {lines.length === 0 ? (
          <Remark>No sample reaches a sink yet. Select a node to see its records before and after.</Remark>
        ) : (
          <RecordList
            entries={lines.map((line) => ({ label: line.node, record: original(line), error: line.error }))}
          />
        )}
      </Pane>
      {problems.length > 0 && (
        <Pane title="Problems">
          <Box px={12} pb={12}>
            <Problems problems={problems} onOpen={open} {...fixes} />
          </Box>
        </Pane>
      )}
    </>
  );
}
