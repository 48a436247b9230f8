import "./designer.css";
import { Anchor, Badge } from "@mantine/core";
import { useHotkeys } from "@mantine/hooks";
import { ReactFlowProvider } from "@xyflow/react";
import { useState } from "react";
import { Link } from "wouter";
import { designOf } from "../api/api";
import { useStream } from "../api/queries";
import type { Stream } from "../api/types";
import { isEqual } from "../json/value";
import { Page } from "../shell/Page";
import { useHoldPage } from "../shell/unsaved";
import { Loaded } from "../ui/Loaded";
import { StateBadge } from "../ui/StateBadge";
import { Canvas } from "./Canvas";
import { createDraft, DraftContext, useDraft } from "./draft";
import { Drawer } from "./drawer/Drawer";
import { FindingsContext, useFindingsOf } from "./findings";
import { Palette } from "./Palette";
import { PreviewPanel } from "./preview/PreviewPanel";
import { SubmitStep } from "./SubmitStep";
import { Toolbar } from "./Toolbar";

export function DesignerPage({ name }: { name: string }) {
  const query = useStream(name);
  if (query.data) return <DraftOf stream={query.data} />;
  return (
    <Page title={name}>
      <Loaded query={query} what="the design">
        {() => null}
      </Loaded>
    </Page>
  );
}

function DraftOf({ stream }: { stream: Stream }) {
  const [draft] = useState(() => createDraft(designOf(stream), stream.etag));
  return (
    <DraftContext value={draft}>
      <Designer stream={stream} />
    </DraftContext>
  );
}

function Designer({ stream }: { stream: Stream }) {
  const { design, saved, step, undo, redo, open } = useDraft();
  const findings = useFindingsOf(design);
  const unsaved = !isEqual(design, saved.design);
  useHoldPage(`/streams/${stream.name}/edit`, unsaved);
  useHotkeys([
    ["mod+Z", undo],
    ["mod+shift+Z", redo],
    ["mod+Y", redo],
    ["Escape", () => document.querySelector("[role=dialog]") ?? open(undefined)],
  ]);

  const heading = (
    <>
      <Anchor component={Link} href={`/streams/${stream.name}`} c="inherit" fw={600} truncate>
        {stream.name}
      </Anchor>
      <StateBadge state={stream.state} />
      {unsaved && (
        <Badge color="yellow" flex="none">
          Unsaved
        </Badge>
      )}
    </>
  );
  return (
    <FindingsContext value={findings}>
      <Page title={`Edit ${stream.name}`} heading={heading} actions={<Toolbar stream={stream} unsaved={unsaved} />}>
        <ReactFlowProvider key={step}>
          {step === "submit" ? (
            <SubmitStep stream={stream} />
          ) : (
            <div className="designer">
              <Palette />
              <Canvas stream={stream} />
              <Drawer />
              <PreviewPanel />
            </div>
          )}
        </ReactFlowProvider>
      </Page>
    </FindingsContext>
  );
}
