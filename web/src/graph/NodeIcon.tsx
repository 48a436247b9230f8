import { ThemeIcon } from "@mantine/core";
import { lookOf } from "./looks";

export function NodeIcon({ type, size = 24 }: { type: string; size?: number }) {
  const { icon: Icon, color } = lookOf(type);
  return (
    <ThemeIcon variant="light" color={color} size={size}>
      <Icon size={size * 0.6} aria-hidden />
    </ThemeIcon>
  );
}
