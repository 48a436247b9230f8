import { type UseMutationResult, useMutation } from "@tanstack/react-query";
import { api } from "../../api/api";
import { ApiError } from "../../api/request";
import { Confirm } from "../../ui/Confirm";

export const isConflict = (error: Error | null) => error instanceof ApiError && error.status === 412;

/** When a save met a newer copy, offers to save over that one. The mutation takes the ETag to save over. */
export function Conflict<Result>({ name, save }: { name: string; save: UseMutationResult<Result, Error, string> }) {
  const overwrite = useMutation({ mutationFn: () => api.stream(name), onSuccess: ({ etag }) => save.mutate(etag) });
  if (!isConflict(save.error)) return null;
  return (
    <Confirm
      title="Someone else has saved this stream"
      action="Replace their version"
      busy={overwrite.isPending}
      onConfirm={() => overwrite.mutate()}
      onCancel={save.reset}
    >
      Its design has changed since you opened it. To keep both, cancel, download yours, and reload this page.
    </Confirm>
  );
}
