import { Group, Text } from "@mantine/core";
import type { ReactNode } from "react";

/** A row of labelled figures. */
export function Figures({ figures }: { figures: Record<string, ReactNode> }) {
  return (
    <Group component="dl" m={0} gap="8px 36px" align="start">
      {Object.entries(figures).map(([label, figure]) => (
        <div key={label}>
          <dt className="caption">{label}</dt>
          <Text component="dd" size="lg" fw={550} className="figure">
            {figure}
          </Text>
        </div>
      ))}
    </Group>
  );
}
