import { Alert, Anchor, Group, Text, useComputedColorScheme, useMantineColorScheme } from "@mantine/core";
import { useDocumentTitle } from "@mantine/hooks";
import { LogOut, Moon, Sun, WifiOff } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { useConsoleInfo } from "../api/queries";
import { signOut } from "../api/signIn";
import { IconButton } from "../ui/IconButton";

interface Props {
  title: string;
  /** Follows the logo. */
  heading?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, heading, actions, children }: Props) {
  useDocumentTitle(`${title} · Garnish`);
  const info = useConsoleInfo();
  const dark = useComputedColorScheme() === "dark";
  const { setColorScheme } = useMantineColorScheme();
  return (
    <div className="page">
      <header>
        <Anchor component={Link} href="/" underline="never" c="inherit" aria-label="Garnish: all streams">
          <Group gap={8} wrap="nowrap">
            <img src="/favicon.svg" alt="" width={24} height={24} />
            <Text fw={700} size="lg">
              Garnish
            </Text>
          </Group>
        </Anchor>
        {heading && (
          <Text c="dimmed" aria-hidden>
            /
          </Text>
        )}
        <Group gap="xs" wrap="nowrap" flex={1} miw={0}>
          {heading}
        </Group>
        <Group gap={6} wrap="nowrap">
          {actions}
          <IconButton
            label={dark ? "Light theme" : "Dark theme"}
            icon={dark ? Sun : Moon}
            onClick={() => setColorScheme(dark ? "light" : "dark")}
          />
          {info.data?.["token-required"] && <IconButton label="Sign out" icon={LogOut} onClick={signOut} />}
        </Group>
      </header>
      {info.isError && (
        <Alert color="orange" radius={0} py={6} icon={<WifiOff size={16} />} flex="none">
          The console is not answering. What you see may be out of date; this page keeps trying.
        </Alert>
      )}
      <main>{children}</main>
    </div>
  );
}
