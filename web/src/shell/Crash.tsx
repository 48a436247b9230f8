import { Button, EmptyState } from "@mantine/core";
import { Bug } from "lucide-react";
import { Component, type ReactNode } from "react";

/** Shows a fault of the page itself in place of a blank screen. */
export class Crash extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error) {
    return { error };
  }

  override render() {
    if (!this.state.error) return this.props.children;
    return (
      <EmptyState mt={120} icon={<Bug />} title="This page failed" description={this.state.error.message}>
        <Button onClick={() => location.reload()}>Reload</Button>
      </EmptyState>
    );
  }
}
