import { Group, Text } from "@mantine/core";
import type { ReactNode } from "react";

export function Pane({ title, aside, children }: { title: string; aside?: ReactNode; children: ReactNode }) {
  return (
    <section aria-label={title}>
      <Group component="header" gap={8} px={12} h={30} flex="none" wrap="nowrap">
        <h3 className="caption">{title}</h3>
        {aside}
      </Group>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it */}
      <div tabIndex={0}>{children}</div>
    </section>
  );
}

export function Remark({ children, failed }: { children: ReactNode; failed?: boolean }) {
  return (
    <Text size="sm" px={12} py={6} className="prose" c={failed ? "var(--mantine-color-error)" : "dimmed"}>
      {children}
    </Text>
  );
}
