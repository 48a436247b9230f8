import { Alert, Button, Group, Loader, Stack, Text, Title } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { CircleCheck, Rocket } from "lucide-react";
import { useEffect } from "react";
import { useLocation } from "wouter";
import { api } from "../api/api";
import { queryClient, streamChanged } from "../api/queries";
import type { Stream } from "../api/types";
import { Graph } from "../graph/Graph";
import { releasePage } from "../shell/unsaved";
import { counted } from "../ui/figures";
import { isError, Problems, Refused } from "../ui/Problems";
import { Conflict, isConflict } from "./dialogs/Conflict";
import { useDraft } from "./draft";
import { useFindings, useFixes } from "./findings";
import { useDraftStatus } from "./useDraftStatus";

export function SubmitStep({ stream: { name, deployed } }: { stream: Stream }) {
  const { design, saved, open, markSaved } = useDraft();
  const { problems, checking, error } = useFindings();
  const [, navigate] = useLocation();
  const errors = problems.filter(isError).length;

  // Topics and services may have changed since the last edit.
  useEffect(() => void queryClient.invalidateQueries({ queryKey: ["check"] }), []);

  const submit = useMutation({
    mutationFn: async (etag: string) => {
      if (deployed) return api.redeploy(name, design, etag);
      // Saved even when unchanged, so that what is deployed is what is shown.
      markSaved(design, (await api.save(name, design, etag)).etag);
      return api.command(name, "deploy");
    },
    onSuccess: async (stream) => {
      await streamChanged(stream);
      releasePage();
      navigate(`/streams/${name}`);
    },
    meta: { showsOwnError: true },
  });

  return (
    <Stack maw={1040} mih="100%" mx="auto" p="lg" gap="sm">
      <Group gap="sm">
        <Title>Submit Stream</Title>
        {checking && !error && <Loader size="xs" aria-label="Checking" />}
      </Group>
      <Text size="sm" c="dimmed">
        Errors refuse a stream. Warnings never block: you can submit with them.
      </Text>
      <Refused error={error} />
      <Problems problems={problems} onOpen={open} {...useFixes()} />
      {!checking && problems.length === 0 && (
        <Alert icon={<CircleCheck size={16} />} role="status">
          The check found no problems.
        </Alert>
      )}
      <section className="card" aria-label="Design" style={{ height: 340, overflow: "hidden" }}>
        <Graph design={design} {...useDraftStatus()} onSelect={open} />
      </section>
      {isConflict(submit.error) ? <Conflict name={name} save={submit} /> : <Refused error={submit.error} />}
      <Group justify="end">
        <Text size="sm" c="dimmed">
          {errors > 0
            ? `Mend ${counted(errors, "error")} first.`
            : deployed
              ? "Replaces the deployed design. The stream keeps its offsets and checkpoints."
              : "Saves the design and deploys it. From then on, services get real calls."}
        </Text>
        <Button
          size="sm"
          leftSection={<Rocket size={16} />}
          disabled={checking || errors > 0}
          loading={submit.isPending}
          onClick={() => submit.mutate(saved.etag)}
        >
          {deployed ? "Redeploy" : "Submit"}
        </Button>
      </Group>
    </Stack>
  );
}
