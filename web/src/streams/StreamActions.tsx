import { Button, Group } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { Download, Trash2 } from "lucide-react";
import { useState } from "react";
import { Link, useLocation } from "wouter";
import { api } from "../api/api";
import { queryClient } from "../api/queries";
import type { StreamSummary } from "../api/types";
import { Confirm } from "../ui/Confirm";
import { IconButton } from "../ui/IconButton";
import { saveFile } from "../ui/saveFile";
import { CommandButton } from "./CommandButton";

export function StreamActions({ stream }: { stream: StreamSummary }) {
  const { name, deployed, state } = stream;
  const [, navigate] = useLocation();
  const [deleting, setDeleting] = useState(false);
  const download = useMutation({ mutationFn: async () => saveFile(`${name}.yaml`, await api.designFile(name)) });
  const remove = useMutation({
    mutationFn: () => api.remove(name),
    onSuccess: async () => {
      await queryClient.invalidateQueries({ queryKey: ["streams"] });
      navigate("/", { replace: true });
    },
  });
  return (
    <Group gap={6} wrap="nowrap" justify="end">
      <Button variant="default" component={Link} href={`/streams/${name}/edit`}>
        Edit
      </Button>
      <CommandButton stream={stream} command={deployed ? "undeploy" : "deploy"} width={84} />
      <CommandButton stream={stream} command={state === "STOPPED" ? "start" : "stop"} disabled={!deployed} width={58} />
      <IconButton label="Download" icon={Download} onClick={() => download.mutate()} />
      <IconButton label="Delete" icon={Trash2} onClick={() => setDeleting(true)} />
      {deleting && (
        <Confirm
          title={`Delete ${name}?`}
          action="Delete stream"
          busy={remove.isPending}
          onConfirm={() => remove.mutate()}
          onCancel={() => setDeleting(false)}
        >
          This removes its design, offsets, checkpoints and internal topics, for good. The topics that it reads and
          writes stay.
        </Confirm>
      )}
    </Group>
  );
}
