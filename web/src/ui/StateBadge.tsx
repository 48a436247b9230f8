import { Badge } from "@mantine/core";

const colors: Record<string, string> = {
  STARTING: "blue",
  RESTORING: "blue",
  RUNNING: "leaf",
  WAITING: "orange",
  ERROR: "red",
};

export function StateBadge({ state }: { state: string }) {
  return (
    <Badge color={colors[state] ?? "gray"} variant={state === "UNDEPLOYED" ? "default" : "light"} flex="none">
      {state}
    </Badge>
  );
}
