import { ActionIcon, Tooltip } from "@mantine/core";
import type { LucideIcon } from "lucide-react";

interface Props {
  label: string;
  icon: LucideIcon;
  onClick: () => void;
  disabled?: boolean;
}

export function IconButton({ label, icon: Icon, onClick, disabled }: Props) {
  return (
    <Tooltip label={label}>
      <ActionIcon
        variant="subtle"
        color="gray"
        bg={disabled ? "none" : undefined}
        aria-label={label}
        onClick={onClick}
        disabled={disabled}
      >
        <Icon size={16} />
      </ActionIcon>
    </Tooltip>
  );
}
