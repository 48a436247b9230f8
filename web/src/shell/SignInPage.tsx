import { Button, Center, Code, PasswordInput, Stack, Text, Title } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { api } from "../api/api";
import { queryClient } from "../api/queries";
import { ApiError } from "../api/request";
import { signIn } from "../api/signIn";

export function SignInPage() {
  const [typed, setTyped] = useState("");
  const attempt = useMutation({
    mutationFn: (token: string) => api.consoleInfo(token),
    onSuccess: (_, token) => {
      signIn(token);
      void queryClient.invalidateQueries();
    },
    meta: { showsOwnError: true },
  });
  const wrong = attempt.error instanceof ApiError && attempt.error.status === 401;
  return (
    <Center component="main" h="100dvh">
      <form
        className="card"
        onSubmit={(event) => {
          event.preventDefault();
          attempt.mutate(typed.trim());
        }}
      >
        <Stack w={380} p="xl">
          <img src="/favicon.svg" alt="" width={40} height={40} />
          <Title>Sign in to Garnish</Title>
          <Text size="sm" c="dimmed">
            Your operator keeps the token in the variable that <Code>garnish.console.token-env</Code> names.
          </Text>
          <PasswordInput
            label="Token"
            autoFocus
            autoComplete="current-password"
            value={typed}
            onChange={(event) => setTyped(event.target.value)}
            error={wrong ? "That is not this console's token." : attempt.error?.message}
          />
          <Button type="submit" size="sm" loading={attempt.isPending} disabled={typed.trim() === ""}>
            Sign in
          </Button>
        </Stack>
      </form>
    </Center>
  );
}
