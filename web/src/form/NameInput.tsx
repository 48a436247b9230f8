import { TextInput } from "@mantine/core";
import { useState } from "react";
import { namePattern, nameRule } from "../design/design";

interface Props {
  label: string;
  name: string;
  taken: readonly string[];
  onRename: (name: string) => void;
}

/** A name that others refer to. It changes on Enter or on leaving, so that no half-typed name takes their wires. */
export function NameInput({ label, name, taken, onRename }: Props) {
  const [draft, setDraft] = useState<string>();
  const typed = draft ?? name;
  const fault =
    typed === name ? undefined : !namePattern.test(typed) ? nameRule : taken.includes(typed) && "That name is taken";
  const commit = () => {
    setDraft(undefined);
    if (!fault && typed !== name) onRename(typed);
  };
  return (
    <TextInput
      aria-label={label}
      size="xs"
      flex={1}
      value={typed}
      error={fault}
      onChange={(event) => setDraft(event.target.value)}
      onBlur={commit}
      onKeyDown={(event) => event.key === "Enter" && !fault && commit()}
    />
  );
}
