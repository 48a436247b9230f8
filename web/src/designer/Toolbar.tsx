import { Button, Divider } from "@mantine/core";
import { useHotkeys } from "@mantine/hooks";
import { useMutation } from "@tanstack/react-query";
import { ArrowLeft, ArrowRight, Code, Download, FlaskConical, Redo2, Settings2, Undo2 } from "lucide-react";
import { useState } from "react";
import { api } from "../api/api";
import { showError, streamChanged } from "../api/queries";
import type { Stream } from "../api/types";
import { IconButton } from "../ui/IconButton";
import { saveFile } from "../ui/saveFile";
import { Conflict, isConflict } from "./dialogs/Conflict";
import { PropertiesDialog } from "./dialogs/PropertiesDialog";
import { TestsDialog } from "./dialogs/TestsDialog";
import { YamlDialog } from "./dialogs/YamlDialog";
import { useDraft } from "./draft";

const dialogs = [
  { label: "Properties", icon: Settings2, Dialog: PropertiesDialog },
  { label: "Tests", icon: FlaskConical, Dialog: TestsDialog },
  { label: "YAML", icon: Code, Dialog: YamlDialog },
];

export function Toolbar({ stream, unsaved }: { stream: Stream; unsaved: boolean }) {
  const { design, history, saved, step, undo, redo, goTo, markSaved } = useDraft();
  const [shown, setShown] = useState<(typeof dialogs)[number]>();
  const download = useMutation({
    mutationFn: async () => (unsaved ? (await api.convert(design)).yaml : api.designFile(stream.name)),
    onSuccess: (yaml) => saveFile(`${stream.name}.yaml`, yaml),
  });
  const save = useMutation({
    mutationFn: async (etag: string) => {
      const stored = await api.save(stream.name, design, etag);
      markSaved(design, stored.etag);
      await streamChanged(stored);
    },
    onError: (error) => isConflict(error) || showError(error),
    meta: { showsOwnError: true },
  });
  const canSave = unsaved && !stream.deployed;
  useHotkeys([["mod+S", () => canSave && !save.isPending && save.mutate(saved.etag)]], [], true);

  return (
    <>
      <IconButton label="Undo" icon={Undo2} onClick={undo} disabled={history.past.length === 0} />
      <IconButton label="Redo" icon={Redo2} onClick={redo} disabled={history.future.length === 0} />
      <Divider orientation="vertical" />
      {dialogs.map((dialog) => (
        <Button
          key={dialog.label}
          variant="subtle"
          color="gray"
          px={8}
          leftSection={<dialog.icon size={15} />}
          onClick={() => setShown(dialog)}
        >
          {dialog.label}
        </Button>
      ))}
      <IconButton label="Download" icon={Download} onClick={() => download.mutate()} />
      <Divider orientation="vertical" />
      <Button variant="default" disabled={!canSave} loading={save.isPending} onClick={() => save.mutate(saved.etag)}>
        Save
      </Button>

      {step === "design" ? (
        <Button rightSection={<ArrowRight size={15} />} onClick={() => goTo("submit")}>
          Submit Stream
        </Button>
      ) : (
        <Button variant="default" leftSection={<ArrowLeft size={15} />} onClick={() => goTo("design")}>
          Back to design
        </Button>
      )}
      <Conflict name={stream.name} save={save} />
      {shown && <shown.Dialog onClose={() => setShown(undefined)} />}
    </>
  );
}
