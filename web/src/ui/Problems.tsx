import { Alert, Anchor, Button, Group, Stack, Text } from "@mantine/core";
import { CircleAlert, TriangleAlert } from "lucide-react";
import { ApiError } from "../api/request";
import type { Problem } from "../api/types";

interface Props {
  problems: readonly Problem[];
  /** Lines mean something only beside the text that they count. */
  withLines?: boolean;
  onOpen?: (node: string) => void;
  onFix?: (problem: Problem) => void;
  /** The problems are of an earlier design, which their fixes may not fit. */
  outdated?: boolean;
}

export const isError = (problem: Problem) => problem.severity === "error";

/** Errors first, each with its place and its fix. */
export function Problems({ problems, withLines, onOpen, onFix, outdated }: Props) {
  if (problems.length === 0) return null;
  return (
    <Stack gap={6}>
      {problems
        .toSorted((a, b) => Number(isError(b)) - Number(isError(a)))
        .map((problem) => {
          const { node, field, line, column, message, fix } = problem;
          const Icon = isError(problem) ? CircleAlert : TriangleAlert;
          const place = [field, withLines && line && `line ${line}${column ? `, column ${column}` : ""}`].filter(
            Boolean,
          );
          return (
            <Alert
              key={[node, field, line, message].join()}
              color={isError(problem) ? "red" : "yellow"}
              icon={<Icon size={16} aria-label={problem.severity} />}
              p="xs"
              styles={{ icon: { marginInlineEnd: 6 } }}
            >
              <Group gap="xs" justify="space-between">
                <Text size="sm" className="prose" flex="1 1 260px">
                  {node && onOpen && (
                    <Anchor
                      component="button"
                      inherit
                      fw={600}
                      c="inherit"
                      underline="always"
                      onClick={() => onOpen(node)}
                    >
                      {node}
                    </Anchor>
                  )}
                  <b>{(node ? [onOpen ? "" : node, ...place] : place).join(" · ")}</b>
                  {(node || place.length > 0) && ": "}
                  {message}
                </Text>
                {fix && onFix && (
                  <Button variant="default" disabled={outdated} onClick={() => onFix(problem)}>
                    {fix.label}
                  </Button>
                )}
              </Group>
            </Alert>
          );
        })}
    </Stack>
  );
}

/** Why the console refused: its problems when it lists some, else its one line. */
export function Refused({ error, withLines }: { error: Error | null; withLines?: boolean }) {
  if (!error) return null;
  if (error instanceof ApiError && error.problems.length > 0) {
    return <Problems problems={error.problems} withLines={withLines} />;
  }
  return (
    <Alert color="red" icon={<CircleAlert size={16} />} className="prose">
      {error.message}
    </Alert>
  );
}
