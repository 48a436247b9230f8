import { Badge, NavLink } from "@mantine/core";
import { percent } from "../../ui/figures";
import { useFindings } from "../findings";
import { Pane, Remark } from "./Pane";
import { stepsOf } from "./steps";

/** The hit rate on the samples, and for each miss its note, which names the key that was tried. */
export function LookUps({ id, index, onPick }: { id: string; index: number; onPick: (index: number) => void }) {
  const { preview } = useFindings();
  const { hit = 0, miss = 0 } = preview?.totals[id] ?? {};
  const misses = stepsOf(preview, id).flatMap((step, sample) =>
    step.notes.length > 0 ? [{ sample, notes: step.notes }] : [],
  );
  const rate = hit + miss > 0 && (
    <Badge color={miss === 0 ? "leaf" : "orange"}>
      {percent(hit / (hit + miss))} hit: {hit} of {hit + miss}
    </Badge>
  );
  return (
    <Pane title="Look-ups" aside={rate}>
      {hit > 0 && miss === 0 && <Remark>Every sample found its row.</Remark>}
      {preview?.warnings.map((warning) => (
        <Remark key={warning}>{warning}</Remark>
      ))}
      {misses.map(({ sample, notes }) => (
        <NavLink
          key={sample}
          component="button"
          color="gray"
          py={2}
          active={sample === index}
          leftSection={<span className="caption">{sample + 1}</span>}
          label={notes.join("; ")}
          styles={{ label: { fontSize: 12, overflowWrap: "anywhere" } }}
          onClick={() => onPick(sample)}
        />
      ))}
    </Pane>
  );
}
