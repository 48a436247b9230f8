import { Button, EmptyState } from "@mantine/core";
import { SearchX } from "lucide-react";
import { Link } from "wouter";
import { Page } from "./Page";

export function NotFoundPage() {
  return (
    <Page title="Not found">
      <EmptyState mt={120} icon={<SearchX />} title="There is no such page">
        <Button component={Link} href="/">
          See the streams
        </Button>
      </EmptyState>
    </Page>
  );
}
