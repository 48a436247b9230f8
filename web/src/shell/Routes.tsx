import { useWindowEvent } from "@mantine/hooks";
import { Route, Switch, useLocation } from "wouter";
import { DesignerPage } from "../designer/DesignerPage";
import { StreamPage } from "../stream/StreamPage";
import { StreamsPage } from "../streams/StreamsPage";
import { Confirm } from "../ui/Confirm";
import { NotFoundPage } from "./NotFoundPage";
import { releasePage, useUnsaved } from "./unsaved";

/** A page with unsaved work stays up whatever the address says, so links and the Back button meet the same question. */
export function Routes() {
  const [location, navigate] = useLocation();
  const held = useUnsaved((unsaved) => unsaved.path);
  useWindowEvent("beforeunload", (event) => {
    if (held) event.preventDefault();
  });
  return (
    <>
      <Switch location={held ?? location}>
        <Route path="/" component={StreamsPage} />
        <Route path="/streams/:name/edit">{({ name }) => <DesignerPage key={name} name={name} />}</Route>
        <Route path="/streams/:name/:tab?">{({ name, tab }) => <StreamPage key={name} name={name} tab={tab} />}</Route>
        <Route component={NotFoundPage} />
      </Switch>
      {held && held !== location && (
        <Confirm
          title="Leave without saving?"
          action="Discard changes"
          onConfirm={releasePage}
          onCancel={() => navigate(held)}
        >
          This design has changes that are not saved.
        </Confirm>
      )}
    </>
  );
}
