import { MantineProvider } from "@mantine/core";
import { Notifications } from "@mantine/notifications";
import { QueryClientProvider } from "@tanstack/react-query";
import { queryClient } from "../api/queries";
import { useSignIn } from "../api/signIn";
import { Crash } from "./Crash";
import { Routes } from "./Routes";
import { SignInPage } from "./SignInPage";
import { theme } from "./theme";

export function App() {
  const refused = useSignIn((signIn) => signIn.refused);
  return (
    <MantineProvider theme={theme} defaultColorScheme="auto">
      <QueryClientProvider client={queryClient}>
        <Notifications position="bottom-left" limit={3} />
        {refused && <SignInPage />}
        {/* Hidden, not removed: unsaved work outlives a change of token. */}
        <div hidden={refused}>
          <Crash>
            <Routes />
          </Crash>
        </div>
      </QueryClientProvider>
    </MantineProvider>
  );
}
