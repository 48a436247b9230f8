import { Stack, Tabs, Text } from "@mantine/core";
import { useLocation } from "wouter";
import { useStream } from "../api/queries";
import { ApiError } from "../api/request";
import { NotFoundPage } from "../shell/NotFoundPage";
import { Page } from "../shell/Page";
import { StreamActions } from "../streams/StreamActions";
import { Loaded } from "../ui/Loaded";
import { StateBadge } from "../ui/StateBadge";
import { DataTab } from "./DataTab";
import { InfoTab } from "./InfoTab";
import { LiveGraph } from "./LiveGraph";
import { ReportTab } from "./ReportTab";
import { TablesTab } from "./TablesTab";

const tabs = [
  { path: "info", title: "Info", Tab: InfoTab },
  { path: "report", title: "Report", Tab: ReportTab },
  { path: "data", title: "Data", Tab: DataTab },
  { path: "tables", title: "Tables", Tab: TablesTab },
];

export function StreamPage({ name, tab = "info" }: { name: string; tab?: string }) {
  const query = useStream(name);
  const [, navigate] = useLocation();
  const shown = tabs.find(({ path }) => path === tab);
  if (!shown || (query.error instanceof ApiError && query.error.status === 404)) return <NotFoundPage />;

  const heading = (
    <>
      <Text component="h1" fw={600} truncate flex="none" maw="60%">
        {name}
      </Text>
      {query.data && <StateBadge state={query.data.state} />}
      <Text size="sm" c="dimmed" truncate title={query.data?.description}>
        {query.data?.description}
      </Text>
    </>
  );
  return (
    <Page title={name} heading={heading} actions={query.data && <StreamActions stream={query.data} />}>
      <Loaded query={query} what="the stream">
        {(stream) => (
          <Stack maw={1400} mx="auto" p="md" gap={6}>
            <LiveGraph stream={stream} />
            <Tabs value={tab} onChange={(path) => navigate(`/streams/${name}/${path}`, { replace: true })}>
              <Tabs.List mb="md">
                {tabs.map(({ path, title }) => (
                  <Tabs.Tab key={path} value={path} fw={550} fz="md">
                    {title}
                  </Tabs.Tab>
                ))}
              </Tabs.List>
              <Tabs.Panel value={tab}>
                <shown.Tab stream={stream} />
              </Tabs.Panel>
            </Tabs>
          </Stack>
        )}
      </Loaded>
    </Page>
  );
}
