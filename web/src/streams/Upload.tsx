import { Button, FileButton } from "@mantine/core";
import { notifications } from "@mantine/notifications";
import { useMutation } from "@tanstack/react-query";
import { Upload as UploadIcon } from "lucide-react";
import { useRef, useState } from "react";
import { api, designOf } from "../api/api";
import { streamChanged } from "../api/queries";
import { nameOf, namePattern, nameRule } from "../design/design";
import { Confirm } from "../ui/Confirm";
import { Dialog } from "../ui/Dialog";
import { Refused } from "../ui/Problems";

/** Saves a design file as an undeployed stream, asking first if that would replace one. */
export function Upload() {
  const forgetFile = useRef<() => void>(null);
  const [clash, setClash] = useState<{ file: File; name: string; etag: string }>();
  const upload = useMutation({
    mutationFn: async ({ file, etag }: { file: File; etag?: string }) => {
      const name = nameOf(designOf(await api.convert(file)));
      if (!namePattern.test(name)) throw new Error(`A design needs a name. ${nameRule}.`);
      const existing = etag ? undefined : (await api.streams()).find((stream) => stream.name === name);
      if (existing) return setClash({ file, name, etag: existing.etag });
      await streamChanged(await api.save(name, file, etag));
      notifications.show({ message: `Uploaded ${name}. It is not deployed yet.` });
    },
    onMutate: () => setClash(undefined),
    onSettled: () => forgetFile.current?.(),
    meta: { showsOwnError: true },
  });
  return (
    <>
      <FileButton resetRef={forgetFile} accept=".yaml,.yml,.json" onChange={(file) => file && upload.mutate({ file })}>
        {(props) => (
          <Button {...props} variant="default" leftSection={<UploadIcon size={15} />} loading={upload.isPending}>
            Upload
          </Button>
        )}
      </FileButton>
      {clash && (
        <Confirm
          title={`Replace ${clash.name}?`}
          action="Replace"
          onConfirm={() => upload.mutate(clash)}
          onCancel={() => setClash(undefined)}
        >
          A stream has this name already. The file will replace its design.
        </Confirm>
      )}
      {upload.isError && (
        <Dialog title={`Cannot upload ${upload.variables.file.name}`} size="lg" onClose={upload.reset}>
          <Refused error={upload.error} withLines />
        </Dialog>
      )}
    </>
  );
}
