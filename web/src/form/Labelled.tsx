import { Group, Input, Stack, Text, Tooltip, VisuallyHidden } from "@mantine/core";
import { Info } from "lucide-react";
import type { ReactNode } from "react";
import type { Problem } from "../api/types";
import { Help } from "../ui/Help";
import { isError } from "../ui/Problems";

interface Props {
  title: string;
  description?: string;
  required?: boolean;
  /** Stands at the end of the label's line. */
  aside?: ReactNode;
  problems?: readonly Problem[];
  children: ReactNode;
}

/** A control with its label, help and problems. The control names itself with aria-label. */
export function Labelled({ title, description, required, aside, problems = [], children }: Props) {
  return (
    <Stack gap={4}>
      <Group gap={5} wrap="nowrap" mih={20}>
        <Input.Label labelElement="div" size="sm" required={required} m={0}>
          {title}
        </Input.Label>
        {description && (
          <Tooltip label={<Help text={description} />} fz="xs" openDelay={100}>
            <Info size={13} color="var(--mantine-color-placeholder)" aria-hidden />
          </Tooltip>
        )}
        <VisuallyHidden>{description}</VisuallyHidden>
        <Group ml="auto" gap={4} wrap="nowrap">
          {aside}
        </Group>
      </Group>
      {children}
      <FieldProblems problems={problems} />
    </Stack>
  );
}

export function FieldProblems({ problems }: { problems: readonly Problem[] }) {
  return problems.map((problem) => (
    <Text
      key={problem.message}
      role="status"
      size="xs"
      className="prose"
      c={`var(--mantine-color-${isError(problem) ? "error" : "yellow-light-color"})`}
    >
      {problem.message}
    </Text>
  ));
}
