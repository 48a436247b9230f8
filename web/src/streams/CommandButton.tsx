import { Button, Group } from "@mantine/core";
import { notifications } from "@mantine/notifications";
import { useMutation } from "@tanstack/react-query";
import { Link } from "wouter";
import { api, type Command } from "../api/api";
import { streamChanged } from "../api/queries";
import type { StreamSummary } from "../api/types";
import { Dialog } from "../ui/Dialog";
import { Refused } from "../ui/Problems";

const labels: Record<Command, string> = { deploy: "Deploy", undeploy: "Undeploy", stop: "Stop", start: "Start" };

interface Props {
  stream: StreamSummary;
  command: Command;
  disabled?: boolean;
  width?: number;
}

export function CommandButton({ stream: { name }, command, disabled, width }: Props) {
  const run = useMutation({
    mutationFn: (wanted: Command) => api.command(name, wanted),
    onSuccess: (stream) => {
      for (const { node, message } of stream.problems) {
        notifications.show({
          color: "yellow",
          title: `Deployed with a warning${node ? ` on ${node}` : ""}`,
          message,
          autoClose: 15_000,
        });
      }
      return streamChanged(stream);
    },
    meta: { showsOwnError: true },
  });
  const starts = (command === "deploy" || command === "start") && !disabled;
  return (
    <>
      <Button
        variant={starts ? "light" : "default"}
        w={width}
        px={10}
        disabled={disabled}
        loading={run.isPending}
        onClick={() => run.mutate(command)}
      >
        {labels[command]}
      </Button>
      {run.isError && (
        <Dialog title={`Cannot ${run.variables} ${name}`} size="lg" onClose={run.reset}>
          <Refused error={run.error} />
          <Group justify="end" mt="md">
            <Button component={Link} href={`/streams/${name}/edit`}>
              Open in the designer
            </Button>
          </Group>
        </Dialog>
      )}
    </>
  );
}
